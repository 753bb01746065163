package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/progress"
)

// Status returns a store that keeps records in status.progress, under the
// controller's name. They are saved in the same write as the conditions, so this
// store costs the fewest requests. A typed object needs a [progress.Status] field.
func Status() progress.Store { return statusStore{} }

type statusStore struct{}

func (st statusStore) Load(_ context.Context, s *progress.Subject) (progress.Ledger, error) {
	if u, ok := s.Object.(*unstructured.Unstructured); ok {
		l, err := loadUnstructured(u, s.Controller)
		if err != nil {
			return progress.Ledger{}, progress.Corrupt(st.Place(s), err)
		}
		return l, nil
	}
	status, err := shape.StatusOf(s.Object)
	if ledgers := shape.FieldOf[progress.Status](status, "progress", false); ledgers != nil {
		return (*ledgers)[s.Controller], nil
	}
	return progress.Ledger{}, cmp.Or(err, shape.CheckField[progress.Status](status, "progress", "Progress"))
}

func loadUnstructured(u *unstructured.Unstructured, controller string) (progress.Ledger, error) {
	var l progress.Ledger
	value, _, err := unstructured.NestedFieldNoCopy(u.Object, "status", "progress", controller)
	fields, isObject := value.(map[string]any)
	switch version, _ := fields["version"].(int64); {
	case err != nil, value != nil && !isObject:
		return l, errors.New("they are no JSON object")
	case value == nil:
		return l, nil
	case version > progress.Version:
		return progress.Ledger{Version: int(version)}, nil
	}
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &l)
	return l, err
}

func (st statusStore) Stage(s *progress.Subject, l progress.Ledger) (progress.Edits, error) {
	stored, err := st.Load(context.Background(), s)
	if err != nil || stored.Equal(l) {
		return progress.Edits{}, err
	}
	if err := checkSize(st, s, len(encode(l)), maxBytes, useFewerSteps); err != nil {
		return progress.Edits{}, err
	}
	status, _ := shape.StatusOf(s.Object)
	if fields := status.Map(true); fields != nil {
		old, _ := fields["progress"].(map[string]any)
		converted, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&l)
		if ledgers := with(old, s.Controller, any(converted), len(l.Steps) > 0); ledgers != nil {
			fields["progress"] = ledgers
		} else {
			delete(fields, "progress")
		}
		return progress.Edits{Status: true}, err
	}
	field := shape.FieldOf[progress.Status](status, "progress", true)
	*field = with(*field, s.Controller, l, len(l.Steps) > 0)
	return progress.Edits{Status: true}, nil
}

// with returns a copy of m, which copies of the object may share, with or without the entry.
func with[M ~map[string]V, V any](m M, key string, value V, keep bool) M {
	copied := M{}
	maps.Copy(copied, m)
	if copied[key] = value; !keep {
		delete(copied, key)
	}
	if len(copied) == 0 {
		return nil
	}
	return copied
}

func (statusStore) Save(context.Context, *progress.Subject, progress.Ledger) error { return nil }
func (statusStore) Release(context.Context, *progress.Subject) error               { return nil }

func (statusStore) Place(s *progress.Subject) string {
	return fmt.Sprintf("status.progress[%q]", s.Controller)
}
