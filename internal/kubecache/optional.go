package kubecache

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// retryPause is short, because an object that arrives with its CRD or its rights is not in effect until the next try.
const retryPause = time.Second

// OptionalWatch follows a kind that a program can run without. It outlasts a missing CRD and missing rights.
// Its functions are called on Run's goroutine.
type OptionalWatch[T client.Object] struct {
	Client    client.WithWatch
	Example   T
	EmptyList client.ObjectList
	// Kind is the name of T, and WithoutRights says what follows if it may not be listed.
	Kind, WithoutRights string
	// Namespace is empty for all.
	Namespace string
	Logger    logr.Logger

	Put    func(T)
	Remove func(client.ObjectKey)
	// BeforeTrim sees an object while it still has its annotations. It may be nil, as may the rest.
	BeforeTrim func(T)
	// Listed follows a whole list, which is empty without the CRD.
	Listed func()
	// MayBeRefused is asked before each list, and Refused is given its answer if that list is forbidden. While it is
	// false a refusal is not logged, because the program has none of its rights yet.
	MayBeRefused func() bool
	Refused      func(final bool)

	known sets.Set[client.ObjectKey]
	// obstacle was logged last. It is empty while the watch works.
	obstacle string
}

// Run returns when ctx ends.
func (w *OptionalWatch[T]) Run(ctx context.Context) {
	if w.known = sets.New[client.ObjectKey](); w.Namespace != "" {
		w.Logger = w.Logger.WithValues("namespace", w.Namespace)
	}
	reflector := toolscache.NewReflectorWithOptions(Lists(w.Client, w.EmptyList, w.Namespace, ""), w.Example, optionalFeed[T]{w}, toolscache.ReflectorOptions{Name: w.Kind + " " + w.Namespace})
	wait.JitterUntilWithContext(logr.NewContext(ctx, w.Logger), func(ctx context.Context) {
		mayBeRefused := w.MayBeRefused == nil || w.MayBeRefused()
		err := reflector.ListAndWatchWithContext(ctx)
		switch {
		case err == nil || ctx.Err() != nil:
		case apierrors.IsNotFound(err):
			w.logOnce(err, "The "+w.Kind+" CRD is not installed. Apply config/crd; no restart is needed")
			w.replace(nil)
		case apierrors.IsForbidden(err):
			if mayBeRefused {
				w.logOnce(err, "Listing "+w.Kind+"s is forbidden, so "+w.WithoutRights+". Apply config/crd and config/rbac; no restart is needed")
			}
			if w.Refused != nil {
				w.Refused(mayBeRefused)
			}
		default:
			w.logOnce(err, "The "+w.Kind+"s cannot be listed; trying again")
		}
	}, retryPause, 0.2, true)
}

func (w *OptionalWatch[T]) logOnce(err error, obstacle string) {
	if w.obstacle != obstacle {
		w.obstacle = obstacle
		w.Logger.Error(err, obstacle)
	}
}

// Lists reads the objects of one kind that a label selector, which may be empty, selects.
func Lists(c client.WithWatch, emptyList client.ObjectList, namespace, selector string) *toolscache.ListWatch {
	request := func(raw metav1.ListOptions) (client.ObjectList, *client.ListOptions) {
		raw.LabelSelector = selector
		return emptyList.DeepCopyObject().(client.ObjectList), &client.ListOptions{Namespace: namespace, Limit: raw.Limit, Continue: raw.Continue, Raw: &raw}
	}
	return &toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, raw metav1.ListOptions) (runtime.Object, error) {
			list, options := request(raw)
			return list, c.List(ctx, list, options)
		},
		WatchFuncWithContext: func(ctx context.Context, raw metav1.ListOptions) (watch.Interface, error) {
			list, options := request(raw)
			return c.Watch(ctx, list, options)
		},
	}
}

func (w *OptionalWatch[T]) put(obj T) {
	w.known.Insert(client.ObjectKeyFromObject(obj))
	if w.BeforeTrim != nil {
		w.BeforeTrim(obj)
	}
	// The annotation that kubectl apply leaves is a second copy of the spec.
	obj.SetManagedFields(nil)
	obj.SetAnnotations(nil)
	w.Put(obj)
}

// replace adds before it removes, so that what has moved to another object is never missing.
func (w *OptionalWatch[T]) replace(objects []any) {
	before := w.known
	w.known = sets.New[client.ObjectKey]()
	for _, obj := range objects {
		w.put(obj.(T))
	}
	for key := range before.Difference(w.known) {
		w.Remove(key)
	}
	if w.Listed != nil {
		w.Listed()
	}
}

// optionalFeed is the reflector's store.
type optionalFeed[T client.Object] struct{ *OptionalWatch[T] }

func (f optionalFeed[T]) Add(obj any) error {
	f.put(obj.(T))
	return nil
}

func (f optionalFeed[T]) Update(obj any) error { return f.Add(obj) }

func (f optionalFeed[T]) Delete(obj any) error {
	key := client.ObjectKeyFromObject(obj.(T))
	f.known.Delete(key)
	f.Remove(key)
	return nil
}

func (f optionalFeed[T]) Replace(objects []any, _ string) error {
	if f.replace(objects); f.obstacle != "" {
		f.obstacle = ""
		f.Logger.Info("The "+f.Kind+"s are listed now", "count", len(objects))
	}
	return nil
}

func (optionalFeed[T]) Resync() error { return nil }
