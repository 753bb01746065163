package progress

import (
	"context"
	"fmt"

	"github.com/headway/headway/retry"
)

// unknownInput starts the digest of an operation whose start may have been sent with either
// of two inputs. It equals no input's digest, so another operation always follows.
const unknownInput = "?"

// operate takes an operation step as far as it can go in this pass: an older operation to its
// end, then the start of a new one, then its first poll.
func (r *Run) operate(ctx context.Context, c *call) (problem *StepError, open bool) {
	digest, kept := c.digest, c.kept
	for again := true; again; {
		due := r.due
		if c.digest, c.kept = r.inputInFlight(c.name, digest), kept; c.digest != digest {
			c.kept = ""
		}
		var started bool
		problem, open, started = r.request(ctx, c, c.name, c.op.advance)
		superseded := c.digest != digest && !r.records.get(c.name).inFlight()
		if again = (started || superseded) && (problem == nil || !problem.cutShort); again {
			r.due = due
		}
	}
	return r.deliver(c, c.name, problem, open)
}

// inputInFlight returns the digest that the step has to go on with.
func (r *Run) inputInFlight(name, digest string) string {
	rec := *r.records.get(name)
	if !rec.inFlight() || rec.InputDigest == digest {
		return digest
	}
	// Start is about to be sent with this input, or the step needs a fresh budget to poll on.
	if unknown := unknownInput + digest; rec.InputDigest != unknown && (rec.Starting != "" || rec.State == Failed || rec.State == Exhausted) {
		rec.open(unknown, InputChanged)
		r.records.put(name, &rec)
		r.backlog.urgent = true
	}
	return rec.InputDigest
}

// announce gives a step that is about to start an operation its key. It adds the record that
// says so to those that have to be saved first.
func (r *Run) announce(c *call, rec *Record, first []Record) []Record {
	if c.op == nil || !c.once || rec.inFlight() {
		return first
	}
	if rec.Round > 0 {
		rec.Round++
	}
	key := r.keySource(rec)
	rec.Round, rec.Starting = key.round, key.uuid()
	c.op.flight = flightOf(rec)
	return append(first, *rec)
}

// request runs a step that makes one request about the operation in the owner's record. If
// that gives a token, it saves it.
func (r *Run) request(ctx context.Context, c *call, owner string, h Handler) (problem *StepError, open, started bool) {
	o, rec := c.op, r.records.get(owner)
	o.classifiers, o.now = r.tracker.opts.Classifiers, r.tracker.opts.Clock.Now
	o.flight, o.unanswered, o.last = flightOf(rec), rec.Starting != "" && (owner == c.name || r.refusalProvesNothing(c)), lastPoll{retry: r.under.retry}
	if rec.Token != "" {
		if own := r.records.get(c.name); own.State == Waiting {
			o.reason, o.backoff = own.Reason, c.policy.Poll(r.now().Sub(own.WaitingSince.Time()), r.random())
		}
		if last := r.last.polls[c.name]; last.token == rec.Token && last.retry == r.under.retry && !r.last.woken {
			o.last = last
		}
	}

	problem, open = r.step(ctx, c, h)

	if delete(r.last.polls, c.name); o.last.answer != nil {
		if r.last.polls == nil {
			r.last.polls = map[string]lastPoll{}
		}
		r.last.polls[c.name] = o.last
	}
	if owner != c.name && rec.inFlight() {
		settled := *rec
		o.flight.storeIn(&settled)
		r.records.put(owner, &settled)
	}
	if started = rec.Token == "" && o.flight.token != ""; started && !r.checkpoint(ctx, c.name) {
		return r.cutShort(c.name, nil), true, true
	}
	return problem, open, started
}

// refusalProvesNothing reports whether the other system can refuse a start that Settle repeats, although it took the
// first. The spec, a Secret or a quota may have changed since. A retry request overrules that.
func (r *Run) refusalProvesNothing(c *call) bool {
	return !c.op.keyFirst && !r.overruled(r.records.get(c.name))
}

// deliver hands the tokens in the owner's record to the caller.
func (r *Run) deliver(c *call, owner string, problem *StepError, open bool) (*StepError, bool) {
	if err := c.op.decode(flightOf(r.records.get(owner))); err != nil {
		return r.misuse(c.name, err), true
	}
	return problem, open
}

const settleSuffix = "/(settle)"

// settleNamed runs an Ensure step that is finished once the named step has no operation in flight.
func (r *Run) settleNamed(ctx context.Context, path string, o *operation, advance Handler) error {
	r.gate.Lock()
	defer r.gate.Unlock()
	if err := r.admit(ctx); err != nil {
		return err
	}
	if err := r.unread(); err != nil {
		return err
	}
	c := call{op: o}
	err := newCall[Option](r, &c, lastName(path), false, nil)
	if c.name, c.label = within(r.current().name, path)+settleSuffix, c.label+settleSuffix; err == nil && advance == nil {
		err = errNilHandler
	}
	if err != nil {
		return r.refuse(c.name, err)
	}
	r.called.add(c.name)
	owner := r.locate(path, func(name string) bool { return r.records.get(name).tracksWork() })
	undoing := r.undoing()
	undoing.settled = append(undoing.settled, owner)
	h := func(ctx context.Context) (err error) {
		if o.flight.open() {
			err = advance(&running{Context: ctx, run: r, history: &history{AttemptFrom(ctx), &keySource{fixed: o.flight.starting}}})
		}
		if !o.flight.open() {
			return nil
		} else if o.flight.starting != "" && retry.IsTerminal(err, o.classifiers...) {
			return retry.Terminal(fmt.Errorf("a start that had no answer may have gone through, and is refused now: "+
				"mend the cause to find out; a retry request gives it up if it is refused again: %w", err), retry.Reason(reasonUnsettled))
		} else if o.flight.starting != "" && err != nil {
			return fmt.Errorf("repeating a start that had no answer, to learn what it made: %w", err)
		}
		return err
	}
	due, wasRunning := r.due, r.records.get(owner).inFlight()
	problem, open, started := r.request(ctx, &c, owner, h)
	if started && !problem.cutShort {
		r.due = due
		problem, open, _ = r.request(ctx, &c, owner, h)
	}
	if wasRunning && !r.records.get(owner).inFlight() {
		r.repeatLaterSteps(ctx)
	}
	problem, open = r.deliver(&c, owner, problem, open)
	return r.current().note(problem, open, false)
}

// repeatLaterSteps drops the successes of the running handler's steps after a Settle which has only now got its
// tokens. A handler that went on past Settle's error ran them without:
//
//	left, err := Settle("create")
//	return errors.Join(err, Once("delete", delete(left.Succeeded.ID)))
func (r *Run) repeatLaterSteps(ctx context.Context) {
	name := r.current().name
	if !inUndoing(name) {
		return
	}
	for _, rec := range below(r.records.sorted, name+"/") {
		called := false
		for step := rec.Name; !called && step != name; step = parentName(step) {
			called = r.called.has(step)
		}
		if rec.State == Succeeded && !called {
			r.drop(ctx, rec.Name)
		}
	}
}
