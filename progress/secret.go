package progress

import (
	"strings"

	"github.com/headway/headway/internal/text"
)

// secretKey is random, and never leaves the process.
type secretKey [32]byte

// secretDigest is the digest of the desired state for a Secret, whose records others may
// be able to read. It is "process.data.writes": the data's digest is keyed by a number that
// never leaves this process, and the others say whose key that is and who wrote the Secret when.
func (c *circumstances) secretDigest() string {
	var writes []byte
	for _, entry := range c.obj.GetManagedFields() {
		if entry.Time != nil && entry.FieldsV1 != nil && strings.Contains(string(entry.FieldsV1.Raw), `"f:data"`) {
			writes = append(writes, entry.Manager+entry.Time.UTC().String()...)
		}
	}
	if writes == nil {
		writes = []byte(c.obj.GetResourceVersion())
	}
	return text.Digest(c.secretKey[:])[:8] + "." + text.KeyedDigest(c.secretKey[:], c.desired()) + "." + text.Digest(writes)[:8]
}

func splitSecretDigest(digest string) (process, data, writes string) {
	process, rest, _ := strings.Cut(digest, ".")
	data, writes, _ = strings.Cut(rest, ".")
	return process, data, writes
}

// secretEdited has only the writes to go by for the record of another process. A step that
// will run again anyway then keeps its delay.
func (c *circumstances) secretEdited(rec *Record) bool {
	process, data, writes := splitSecretDigest(c.specDigest())
	switch itsProcess, itsData, itsWrites := splitSecretDigest(rec.SpecDigest); {
	case itsProcess == process:
		return itsData != data
	case itsData == "": // A plain digest.
		return rec.SpecDigest != text.Digest(c.desired())
	default:
		return itsWrites != writes && (rec.State == Failed || rec.State == Exhausted)
	}
}

// rekey gives a Secret's record this process's digest, so that it sees the next edit.
func (c *circumstances) rekey(rec *Record) {
	if c.secretKey != nil && rec.SpecDigest != "" {
		if process, _, _ := splitSecretDigest(c.specDigest()); !strings.HasPrefix(rec.SpecDigest, process+".") {
			rec.SpecDigest = c.specDigest()
		}
	}
}
