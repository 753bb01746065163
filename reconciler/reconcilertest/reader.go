package reconcilertest

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headway/headway/progress"
)

// APIReader stands for the manager's API reader, whose reads are never stale.
func (s *Sim[T]) APIReader() client.Reader { return reader[T]{s.simulation, false} }

// indexes has the field indexes.
type indexes map[index]client.IndexerFunc

// index is for one Go type of a kind, as in a manager's cache.
type index struct {
	kind   schema.GroupVersionKind
	goType reflect.Type
	field  string
}

// IndexField adds a field index for client.MatchingFields, or replaces it. It makes
// the Sim a client.FieldIndexer, to pass where the manager's goes.
func (s *Sim[T]) IndexField(_ context.Context, obj client.Object, field string, values client.IndexerFunc) error {
	kind, err := s.kindOf(obj)
	if err != nil {
		return err
	}
	if s.indexes == nil {
		s.indexes = indexes{}
	}
	s.indexes[index{kind, reflect.TypeOf(obj), field}] = values
	return nil
}

// serverFields are those that a server can select by for any kind.
var serverFields = map[string]client.IndexerFunc{
	"metadata.name":      func(obj client.Object) []string { return []string{obj.GetName()} },
	"metadata.namespace": func(obj client.Object) []string { return []string{obj.GetNamespace()} },
}

// reader reads from the cache or from the server.
type reader[T progress.Object] struct {
	s      *simulation[T]
	cached bool
}

// read makes one call, and passes on the JSON of those of the objects that exist.
func (r reader[T]) read(c Call, objects func() []*history, use func(found [][]byte) error) error {
	s, possible := r.s, readFaults
	cached := r.cached && s.calling()
	if cached && slices.ContainsFunc(objects(), s.cache.isBehind) {
		possible = staleReadFaults
	}
	return s.through(c, possible, func(fault Fault) error {
		var found [][]byte
		for _, h := range objects() {
			version := h.last()
			if cached {
				version = s.cache.read(h, fault == StaleRead)
			}
			if version < h.last() { // The event for the newer version is still to come.
				s.deliver(change{history: h, before: parse(h.versions[version]), after: h.live}, true)
			}
			if h.versions[version] != nil {
				found = append(found, h.versions[version])
			}
		}
		return use(found)
	})
}

func (r reader[T]) Get(_ context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	kind, err := r.s.kindOf(obj)
	if err != nil {
		return err
	}
	one := func() []*history { return []*history{r.s.server.at(id{kind, key})} }
	return r.read(Call{"get", r.s.target(kind, "")}, one, func(found [][]byte) error {
		if found == nil {
			return notFound(kind.Kind, key.Name)
		}
		return r.s.answer(obj, "get", found[0])
	})
}

func (r reader[T]) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	kind, err := r.s.kindOf(list)
	if err != nil {
		return err
	}
	call, options := Call{"list", kind.Kind}, new(client.ListOptions).ApplyOptions(opts)
	kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	inNamespace := func() []*history {
		return slices.DeleteFunc(slices.Clone(r.s.server.byKind[kind]), func(h *history) bool {
			return options.Namespace != "" && h.key.Namespace != options.Namespace
		})
	}
	return r.read(call, inNamespace, func(found [][]byte) error { return r.selectInto(ctx, list, kind, found, options) })
}

// selectInto has the fake client apply the selectors.
func (r reader[T]) selectInto(ctx context.Context, list client.ObjectList, kind schema.GroupVersionKind, found [][]byte, opts *client.ListOptions) error {
	items, err := meta.GetItemsPtr(list)
	if err != nil {
		return err
	}
	itemType := reflect.TypeOf(items).Elem().Elem()
	if itemType.Kind() == reflect.Pointer {
		itemType = itemType.Elem()
	}
	item := reflect.New(itemType).Interface().(client.Object)
	item.GetObjectKind().SetGroupVersionKind(kind)
	builder, err := fakeWith(kind, item, list, found...)
	if err != nil {
		return err
	}
	if opts.FieldSelector != nil {
		added := map[string]bool{}
		for _, term := range opts.FieldSelector.Requirements() {
			values := r.s.indexes[index{kind, reflect.TypeOf(item), term.Field}]
			if values == nil && !r.cached {
				values = serverFields[term.Field]
			}
			if values == nil {
				return fmt.Errorf("a %s has no index on the field %q: add it with Sim.IndexField", kind.Kind, term.Field)
			}
			if !added[term.Field] {
				builder, added[term.Field] = builder.WithIndex(item, term.Field, values), true
			}
		}
	}
	return builder.Build().List(ctx, list, opts)
}
