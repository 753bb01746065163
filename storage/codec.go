package storage

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"k8s.io/utils/lru"

	"github.com/headway/headway/progress"
	"github.com/headway/headway/retry"
)

// encode returns a ledger as JSON with one record on each line, for people who
// read it with kubectl. A ledger without records is the empty string.
func encode(l progress.Ledger) string {
	if len(l.Steps) == 0 {
		return ""
	}
	steps := l.Steps
	l.Steps = nil
	head, _ := json.Marshal(l) // Strings, numbers and booleans always encode.
	var b strings.Builder
	b.Write(head[:len(head)-1])
	b.WriteString(`,"steps":[` + "\n")
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	for i := range steps {
		b.WriteByte(" ,"[min(i, 1)])
		_ = encoder.Encode(&steps[i])
	}
	b.WriteString("]}")
	return b.String()
}

func decode(data string) (progress.Ledger, error) {
	var l progress.Ledger
	if strings.TrimSpace(data) == "" {
		return l, nil
	}
	err := json.Unmarshal([]byte(data), &l)
	switch {
	case l.Version > progress.Version: // Its other fields may be anything.
		return progress.Ledger{Version: l.Version}, nil
	case err == nil && l.Version == 0:
		err = errors.New("they name no format version")
	}
	return l, err
}

// decoder spares most passes the decoding of records that did not change. It
// remembers a fixed number of objects, so its memory does not grow with theirs.
type decoder struct{ recent *lru.Cache }

func newDecoder() decoder { return decoder{lru.New(1024)} }

type decoded struct {
	data   string
	ledger progress.Ledger
}

func (d decoder) load(store progress.Store, s *progress.Subject, data string) (progress.Ledger, error) {
	if data == "" {
		return progress.Ledger{}, nil
	}
	if last, ok := d.recent.Get(keyOf(s)); ok && last.(*decoded).data == data {
		return last.(*decoded).ledger, nil
	}
	l, err := decode(data)
	if err != nil {
		return progress.Ledger{}, progress.Corrupt(store.Place(s), err)
	}
	d.recent.Add(keyOf(s), &decoded{data, l})
	return l, nil
}

// Release forgets an object's records.
func (d decoder) Release(_ context.Context, s *progress.Subject) error {
	d.recent.Remove(keyOf(s))
	return nil
}

// maxBytes leaves room in a ConfigMap's 1 MiB, and for a spec in an object's 1.5 MiB.
const maxBytes = 1_000_000

// checkSize returns nil if size is within the limit.
func checkSize(store progress.Store, s *progress.Subject, size, limit int, fix string) error {
	if size == 0 || size <= limit {
		return nil
	}
	// The size is left out: a message that followed it would be written again and again.
	return retry.Terminal(fmt.Errorf("the progress records do not fit into %s, which has room for %d bytes: %s",
		store.Place(s), max(limit, 0), fix), retry.Reason("RecordsTooLarge"))
}

const useFewerSteps = "use fewer steps or keys, or keep smaller inputs and results"
