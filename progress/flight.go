package progress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/headway/headway/internal/errtree"
	"github.com/headway/headway/retry"
)

// flight is the part of a record that is about operations.
type flight struct{ starting, token, succeeded, failed string }

func flightOf(rec *Record) flight {
	succeeded, _ := rec.result()
	return flight{rec.Starting, rec.Token, succeeded, rec.FailedToken}
}

func (f flight) open() bool { return f.starting != "" || f.token != "" }

func (f flight) storeIn(rec *Record) {
	rec.Starting, rec.Token, rec.Result, rec.FailedToken = f.starting, f.token, f.succeeded, f.failed
}

// operation makes one request about an operation: a start or a poll. It touches nothing of the run.
type operation struct {
	start    func(ctx context.Context) (token any, err error)
	poll     func(ctx context.Context, token string) (ended bool, err error)
	decode   func(flight) error // Hands the tokens to start and to the caller.
	keyFirst bool

	classifiers []retry.Classifier
	now         func() time.Time
	flight      flight
	// unanswered is set if an earlier start with the same key may have gone through.
	unanswered bool
	reason     string        // Of the wait so far.
	backoff    time.Duration // After a failed poll.
	last       lastPoll
}

// lastPoll is the answer of a poll that asked for a delay. It is not stored, as polls write nothing.
type lastPoll struct {
	token, retry string
	answer       error
	until        time.Time
}

const reasonRunning = "OperationRunning"

var errRunning = retry.Waiting(errors.New("its operation is running"), retry.Reason(reasonRunning))

// advance is the step's handler.
func (o *operation) advance(ctx context.Context) error {
	if o.flight.token != "" {
		return o.pollWhenDue(ctx)
	}
	if err := o.decode(o.flight); err != nil {
		return err
	}
	token, err := o.start(ctx)
	if err != nil {
		// A refusal says nothing of an earlier request, so the next input keeps that one's key.
		if !o.unanswered && retry.IsTerminal(err, o.classifiers...) {
			o.flight.starting = ""
		}
		return err
	}
	data, err := encodeResult(token)
	if err != nil {
		return err
	}
	o.flight.starting, o.flight.token = "", data
	return errRunning
}

func (o *operation) pollWhenDue(ctx context.Context) error {
	if left := o.last.until.Sub(o.now()); left > 0 {
		return retry.Waiting(o.last.answer, retry.Reason(o.reason), retry.After(max(left, time.Millisecond)))
	}
	o.last.answer = nil
	ended, err := o.poll(ctx, o.flight.token)
	switch {
	case ended && err == nil:
		o.flight = flight{succeeded: o.flight.token}
		return nil
	case err == nil:
		return errRunning
	}
	mark := retry.Classify(err, o.classifiers...)
	switch {
	case ended:
		o.flight.token, o.flight.failed = "", o.flight.token
		if mark.Class != retry.ClassTerminal {
			mark.Class, mark.Routine = retry.ClassTransient, false
		}
		return mark.Wrap(err)
	case mark.Class == retry.ClassTerminal: // The operation may still be running.
		mark.Inferred = true
		return mark.Wrap(err)
	case mark.Class == retry.ClassTransient:
		mark = retry.Mark{Class: retry.ClassWaiting, Reason: cmp.Or(o.reason, reasonRunning), After: max(mark.After, o.backoff)}
		err = fmt.Errorf("polling its operation: %s", errtree.Text(err))
	}
	if mark.After > 0 {
		o.last.token, o.last.answer, o.last.until = o.flight.token, err, o.now().Add(mark.After)
	}
	return mark.Wrap(err)
}
