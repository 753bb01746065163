package reconcilertest

import (
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
)

// builtInScopes says which built-in kinds have a namespace. client-go shows that in its
// methods: CoreV1().Pods(namespace) takes one, and CoreV1().Nodes() does not.
var builtInScopes = sync.OnceValue(func() map[schema.GroupVersionKind]meta.RESTScope {
	byType := map[reflect.Type]meta.RESTScope{}
	clientset := reflect.TypeFor[kubernetes.Interface]()
	for i := range clientset.NumMethod() {
		group := clientset.Method(i).Type.Out(0)
		for j := range group.NumMethod() {
			resource := group.Method(j).Type
			if get, ok := resource.Out(0).MethodByName("Get"); ok {
				byType[get.Type.Out(0)] = meta.RESTScopeRoot
				if resource.NumIn() == 1 {
					byType[get.Type.Out(0)] = meta.RESTScopeNamespace
				}
			}
		}
	}
	scopes := map[schema.GroupVersionKind]meta.RESTScope{}
	for kind, goType := range clientgoscheme.Scheme.AllKnownTypes() {
		if scope := byType[reflect.PointerTo(goType)]; scope != nil {
			scopes[kind] = scope
		}
	}
	return scopes
})

var builtInMapper = sync.OnceValue(func() meta.RESTMapper {
	mapper := meta.NewDefaultRESTMapper(clientgoscheme.Scheme.PrioritizedVersionsAllGroups())
	for kind, scope := range builtInScopes() {
		mapper.Add(kind, scope)
	}
	return mapper
})
