// Package errtree takes errors apart one level at a time.
package errtree

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	utilerrors "k8s.io/apimachinery/pkg/util/errors"
)

// Children returns the errors that err wraps, joins or aggregates directly.
func Children(err error) []error {
	if IsNil(err) {
		return nil
	}
	switch e := err.(type) { //nolint:errorlint // Only this level is of interest.
	case interface{ Unwrap() error }:
		if inner := e.Unwrap(); inner != nil {
			return []error{inner}
		}
	case interface{ Unwrap() []error }:
		return e.Unwrap()
	case utilerrors.Aggregate:
		return e.Errors()
	}
	return nil
}

// IsNil is also true for a nil pointer inside the interface, on which most
// methods panic.
func IsNil(err error) bool {
	v := reflect.ValueOf(err)
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}

var joinType = reflect.TypeOf(errors.Join(errors.ErrUnsupported, errors.ErrUnsupported))

// IsJoin reports whether err comes from errors.Join, and so is nothing but its members.
func IsJoin(err error) bool { return reflect.TypeOf(err) == joinType }

// Text returns err's message, also if it or an error inside it [IsNil].
func Text(err error) string {
	if IsJoin(err) { // Its own method copies the text once for each level of nesting.
		return strings.Join(appendTexts(nil, err), "\n")
	}
	if IsNil(err) {
		return fmt.Sprintf("a nil %T was returned as an error", err)
	}
	return textOf(err)
}

func appendTexts(texts []string, err error) []string {
	if !IsJoin(err) {
		return append(texts, Text(err))
	}
	for _, member := range Children(err) {
		texts = appendTexts(texts, member)
	}
	return texts
}

func textOf(err error) (text string) {
	defer func() {
		if value := recover(); value != nil {
			text = fmt.Sprintf("the Error method of a %T panicked: %v", err, value)
		}
	}()
	return err.Error()
}

// WithText returns an error that reads as text and unwraps to cause.
func WithText(text string, cause error) error { return &retold{text, cause} }

type retold struct {
	text  string
	cause error
}

func (e *retold) Error() string { return e.text }
func (e *retold) Unwrap() error { return e.cause }
