package progress

import (
	"slices"
	"strings"
	"time"

	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/internal/text"
)

// circumstances is what a pass runs under. An unfinished record remembers its
// own, and is reopened when they differ.
type circumstances struct {
	obj        Object
	uid        string
	generation int64
	retry      string     // A digest of the retry annotation, or empty.
	spec       string     // A digest of the desired state, or empty until needed.
	secretKey  *secretKey // The tracker's, if the object is a Secret.
}

func (c *circumstances) observe(obj Object, t *Tracker, records []Record) {
	c.obj, c.uid, c.generation, c.secretKey = obj, string(obj.GetUID()), obj.GetGeneration(), t.secretKey
	if value := strings.TrimSpace(obj.GetAnnotations()[t.retryKey]); value != "" {
		c.retry = text.Digest([]byte(value))
	}
	// A handler may edit the spec in memory, so take the digest before any runs.
	if slices.ContainsFunc(records, func(rec Record) bool { return rec.unfinished() && !c.sameGeneration(&rec) }) {
		c.specDigest()
	}
}

// sameGeneration proves the desired state unchanged. The reverse does not hold:
// an annotation moves a Deployment's generation, and a Service has none.
func (c *circumstances) sameGeneration(rec *Record) bool {
	return c.generation != 0 && rec.Generation == c.generation
}

// specDigest costs as much as the spec is large, so a settled pass never calls it.
func (c *circumstances) specDigest() string {
	if c.spec == "" {
		if c.secretKey != nil {
			c.spec = c.secretDigest()
		} else {
			c.spec = text.Digest(c.desired())
		}
	}
	return c.spec
}

func (c *circumstances) desired() []byte {
	data, _ := shape.DesiredJSON(c.obj) // It was decoded from JSON.
	return append(data, c.obj.GetNamespace()+"/"+c.obj.GetName()...)
}

// remember notes the circumstances in a record that was opened in this pass.
func (c *circumstances) remember(rec *Record) {
	rec.Generation, rec.RetryDigest = c.generation, c.retry
	// A handler that fetched the object again may have brought in a newer spec,
	// which must still count as a change.
	if c.spec != "" || c.obj.GetGeneration() == c.generation {
		rec.SpecDigest = c.specDigest()
	}
}

// reopens reports whether a person has done something since rec was opened. An edit of
// the spec does not end a delay that the step's error asked for.
func (c *circumstances) reopens(rec *Record, now time.Time) bool {
	return c.retryRequested(rec) || c.edited(rec) && !rec.heldBack(now)
}

// retryRequested is false for a retry annotation that was removed, as by a replace.
func (c *circumstances) retryRequested(rec *Record) bool {
	return c.retry != "" && c.retry != rec.RetryDigest
}

func (c *circumstances) edited(rec *Record) bool {
	if c.secretKey != nil {
		return c.secretEdited(rec)
	}
	return !c.sameGeneration(rec) && rec.SpecDigest != c.specDigest()
}
