package storagetest

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/headway/headway/progress"
	"github.com/headway/headway/retry"
)

// succeeded returns records of finished steps. The names must be in order.
func succeeded(names ...string) []progress.Record {
	records := make([]progress.Record, len(names))
	for i, name := range names {
		records[i] = progress.Record{Name: name, State: progress.Succeeded, LastSuccess: "2030-01-02T03:04:05.678Z", InputDigest: "0123456789abcdef01234567"}
	}
	return records
}

func startsEmpty(s *scene) error {
	// A reconciler's constructor asks this of a store, to learn of bad options.
	o := s.newObject()
	blank := &object{scene: s, identity: o.identity, live: &unstructured.Unstructured{Object: parts{}}}
	if _, err := o.stage(o.subject(blank.fetch()), progress.Ledger{}); err != nil {
		return fmt.Errorf("with a blank object: %w", err)
	}
	if strings.TrimSpace(s.store.Place(o.subject(o.fetch()))) == "" {
		return errors.New("its Place is empty, so a message cannot say where the records are")
	}
	return o.holds(progress.Ledger{})
}

func keepsEveryField(s *scene) error {
	records := []progress.Record{{
		Name: "all", State: progress.Retrying, Attempts: 1<<31 - 1, Reason: "Reason", Message: "message",
		NextAttempt: "2030-01-02T03:04:05.001Z", Started: "2030-01-02T03:04:05.020Z",
		WaitingSince: "2030-01-02T03:04:05.300Z", LastSuccess: "2030-01-02T03:04:05.000Z",
		Cause: progress.InputChanged, Interrupted: true, Nested: true, Generation: 1<<62 + 1,
		InputDigest: "000000000000000000000001", SpecDigest: "1e0000000000000000000002", RetryDigest: "abcdef000000000000000003",
		KeptInput: `["eu",{"b":1,"a":2}]`, Result: `9007199254740993`,
		Round: 7, BaseRound: 4, Operation: true, Starting: "0b0e0a4c-7f3d-4e21-9a55-6c1d2e3f4a5b", Token: `{"id":"op-2"}`, FailedToken: `"op-1"`, Key: "a%2Fb", Removable: true,
	}}
	for _, state := range []progress.State{progress.Exhausted, progress.Failed, progress.Pending, progress.Running, progress.Succeeded, progress.Waiting} {
		records = append(records, progress.Record{Name: "only " + string(state), State: state})
	}
	return s.newObject().roundTrip(records)
}

func keepsAwkwardText(s *scene) error {
	awkward := []string{
		" padded ", `"'; DROP TABLE --`, "%s %2F $1 {{.}}", "(cleanup)/../a", "<&>", "CASE", `\u0041\`, "case",
		"line\r\nbreak\t", "null", strings.Repeat("x", 4096), "~ #: [", "é e\u0301 日本語 🙂 \u2028\uFFFD",
	}
	records := succeeded(awkward...)
	for i, value := range awkward {
		records[i].Message, records[i].KeptInput, records[i].Result = value, value, value
	}
	return s.newObject().roundTrip(records)
}

// history has an addition, a change, no change, a removal, the removal of all and a new start.
var history = [][]progress.Record{
	succeeded("a"), succeeded("a", "b"), {{Name: "a", State: progress.Pending}, {Name: "b", State: progress.Pending}},
	succeeded("b"), succeeded("b"), nil, nil, succeeded("c"),
}

func replacesAndRemoves(s *scene) error {
	o := s.newObject()
	if err := each(history, o.roundTrip); err != nil {
		return err
	}
	subject, _, err := o.load()
	if err == nil && subject.Resave {
		err = errors.New("its Load still sets Resave after a save, so every pass would write")
	}
	return err
}

func savesRepeatedly(s *scene) error {
	o := s.newObject()
	subject, _, err := o.load()
	if err != nil {
		return err
	}
	return each(history, func(records []progress.Record) error {
		return inTurn(func() error { return o.commit(subject, records) }, func() error { return o.holds(o.ledger(records)) })
	})
}

// stagesWithoutSaving is a pass whose write of the object fails.
func stagesWithoutSaving(s *scene) error {
	o, saved := s.newObject(), succeeded("saved")
	if err := o.write(saved); err != nil {
		return err
	}
	subject, _, err := o.load()
	if err != nil {
		return err
	}
	if _, err := o.stage(subject, o.ledger(succeeded("staged"))); err != nil {
		return err
	}
	return o.holds(o.ledger(saved))
}

func keepsForeignData(s *scene) error {
	o := s.newObject()
	o.live.SetAnnotations(map[string]string{"note": "theirs"})
	o.live.SetLabels(map[string]string{"note": "theirs"})
	o.live.Object["status"] = parts{"id": "theirs"}
	return each(history, func(records []progress.Record) error {
		err := o.write(records)
		id, _, _ := unstructured.NestedString(o.live.Object, "status", "id")
		if err == nil && (id != "theirs" || o.live.GetAnnotations()["note"] != "theirs" || o.live.GetLabels()["note"] != "theirs") {
			err = errors.New("it dropped another writer's annotation, label or status field")
		}
		return err
	})
}

func holdsOrRefuses(s *scene) error {
	o, saved := s.newObject(), succeeded("saved")
	// The first is what the roomier stores hold. The second is too much for any Kubernetes object.
	return each([]string{"", strings.Repeat("x", 2000)}, func(result string) error {
		records := succeeded(make([]string, 1000)...)
		for i := range records {
			records[i].Name, records[i].Result = fmt.Sprintf("items/key-%04d", i), result
		}
		if err := o.write(saved); err != nil {
			return err
		}
		subject, _, err := o.load()
		if err != nil {
			return err
		}
		switch _, err := s.store.Stage(subject, o.ledger(records)); {
		case err == nil:
			return o.roundTrip(records)
		case retry.Classify(err).Class != retry.ClassTerminal:
			return fmt.Errorf("its refusal is not marked with retry.Terminal: %w", err)
		}
		return o.holds(o.ledger(saved))
	})
}
