package progress

import "strings"

// A note is a record that stands for no step. Its state is Succeeded, so that no reader
// takes it for unfinished work, and a release that does not know it keeps it as it is.
const (
	pausedName = "(paused)"
	trailName  = "(unreached)"
	// These are followed by the name of a step.
	owedPrefix       = "(after)/"
	seenPrefix       = "(seen)/"
	roundPrefix      = "(round)/"
	listedPrefix     = "(listed)/"
	unrecordedPrefix = "(unrecorded)/"
)

// IsNote reports whether the record is the library's own bookkeeping, and stands
// neither for a step nor for the reconcile function, cleanup or the finalizer.
func (r Record) IsNote() bool { return isNote(r.Name) }

func isNote(name string) bool {
	return strings.HasPrefix(name, "(") && name != bodyName && name != finalizerName && !inCleanup(name)
}

// inUndoing reports whether a record is part of cleanup or of a key's removal.
func inUndoing(name string) bool { return inCleanup(name) || strings.Contains(name, removalSuffix) }

func inCleanup(name string) bool { return strings.HasPrefix(name, cleanupName) }
