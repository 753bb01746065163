package reconciler

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headway/headway/internal/shape"
)

// A wrapped function that writes the status itself loses what it leaves unsaved, and may count on that:
//
//	if status.Applied == spec.Version { return nil }
//	status.Applied = spec.Version
//	if err := apply(); err != nil { return err } // Saving Applied now would end the retries.
//	return client.Status().Update(ctx, obj)
//
// One that leaves its writes to the pass needs all of them saved, most of all an ID. Until a function has shown
// which kind it is, the pass discards only values that the function can work out again, and only after an
// error. Beside a requeue such a value may say that work has begun, which would then begin again without end.

// doneMarker matches the names of fields that say which work is done, and hold nothing else.
var doneMarker = regexp.MustCompile(`(?i:hash|checksum|digest|fingerprint|generation)$|MAC$|^(?:lastA|a)pplied`)

// unwanted returns the fields that a call has changed, and would not have had saved.
func (p *pass[T]) unwanted(delay time.Duration, err error) []string {
	failed, decides := isFailure(err), p.r.ownWrites.decides()
	if requeued := delay > 0 || err != nil; p.r.ownWrites.leaves.Load() || !failed && (!requeued || !decides || p.copy.Fetched() != "") {
		return nil
	}
	return slices.DeleteFunc(p.changedFields(p.copy.Start()), func(name string) bool {
		if failed && decides || doneMarker.MatchString(name) {
			return false
		}
		return !decides && !p.othersWrote(name) || !p.followsFromSpec(name)
	})
}

// followsFromSpec reports whether a call has only dropped values from a field, or added ones that are made
// from the spec, as "web-large" is. A new word with a digit in it may be an ID from elsewhere.
func (p *pass[T]) followsFromSpec(name string) bool {
	if name == "conditions" {
		return false
	}
	obj := p.copy.Object()
	after, err := shape.StatusJSON(obj, []string{name})
	if err != nil {
		return false
	}
	before, _ := shape.StatusJSON(p.copy.Start(), []string{name}) // It was decoded from JSON.
	spec, _ := shape.DesiredJSON(obj)
	old, now, given := wordsIn(before), wordsIn(after), wordsIn(spec)
	added := now.Difference(old).Delete(words(obj.GetNamespace() + " " + obj.GetName())...).UnsortedList()
	mayBeID := func(word string) bool { return !given.Has(word) && strings.ContainsFunc(word, unicode.IsDigit) }
	if shape.Scalar(obj, "status", name) == "" && (now.IsSuperset(old) || shape.Scalar(p.copy.Start(), "status", name) != "") {
		return false // A list that has only grown may say what is made so far, and a value that is cleared may be an error.
	}
	return len(added) == 0 || given.HasAny(added...) && !slices.ContainsFunc(added, mayBeID)
}

// wordsIn returns the words of all values in compact JSON.
func wordsIn(data []byte) sets.Set[string] {
	all, decoder := sets.New[string](), json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		if isKey := bytes.HasPrefix(data[decoder.InputOffset():], []byte(":")); !isKey && token != nil {
			all.Insert(words(fmt.Sprint(token))...)
		}
	}
	return all
}

func words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}
