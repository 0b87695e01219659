package eventtype

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

// retryPause is short, because a type that arrives with its CRD or its rights is not in effect until the next try.
const retryPause = time.Second

// NewClient returns a client of EventTypes that needs no discovery, and so can be made before their CRD exists.
func NewClient(config *rest.Config, log logr.Logger) (client.WithWatch, error) {
	scheme := runtime.NewScheme()
	if err := entregav1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(entregav1.GroupVersion.WithKind("EventType"), meta.RESTScopeNamespace)
	config = rest.CopyConfig(config)
	config.QPS, config.RateLimiter = -1, nil
	return client.NewWithWatch(config, client.Options{Scheme: scheme, Mapper: mapper, Log: log})
}

// Watch keeps a catalogue's types of one namespace current. It outlasts a missing CRD and missing rights.
type Watch struct {
	Client    client.WithWatch
	Catalogue *Catalogue
	// Namespace is empty for all.
	Namespace string
	// Answered is called whenever waiting longer would show no more: the types are listed, there is no CRD, or the
	// list is refused.
	Answered func()
	// MayBeRefused is asked before each list. While it is false a refusal is no answer, because the program has
	// none of its rights yet. Nil means true.
	MayBeRefused func() bool
	Logger       logr.Logger

	known sets.Set[client.ObjectKey]
	// obstacle was logged last. It is empty while the watch works.
	obstacle string
}

const (
	noCRD    = "The EventType CRD is not installed, so there are no event types. Apply config/crd; no restart is needed"
	noRights = "Listing eventtypes.entrega.dev is forbidden, so new and changed event types have no effect, not even internal: true. " +
		"Apply config/crd and config/rbac; no restart is needed"
	noAnswer = "The event types cannot be listed; trying again"
)

// Run returns when ctx ends.
func (w *Watch) Run(ctx context.Context) {
	log := w.Logger
	if w.Namespace != "" {
		log = log.WithValues("namespace", w.Namespace)
	}
	ctx = logr.NewContext(ctx, log)
	reflector := toolscache.NewReflectorWithOptions(w.source(), &entregav1.EventType{}, feed{w, log},
		toolscache.ReflectorOptions{Name: "EventType " + w.Namespace})
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		mayBeRefused := w.MayBeRefused == nil || w.MayBeRefused()
		err := reflector.ListAndWatchWithContext(ctx)
		switch {
		case err == nil || ctx.Err() != nil:
		case apierrors.IsNotFound(err):
			w.logOnce(log, err, noCRD)
			w.replace(nil)
		case apierrors.IsForbidden(err):
			if w.Catalogue.setRefused(w.Namespace, true); mayBeRefused {
				w.logOnce(log, err, noRights)
				w.Answered()
			}
		default:
			w.logOnce(log, err, noAnswer)
		}
	}, retryPause, 0.2, true)
}

func (w *Watch) logOnce(log logr.Logger, err error, obstacle string) {
	if w.obstacle != obstacle {
		w.obstacle = obstacle
		log.Error(err, obstacle)
	}
}

func (w *Watch) source() toolscache.ListerWatcher {
	options := func(raw metav1.ListOptions) *client.ListOptions {
		return &client.ListOptions{Namespace: w.Namespace, Limit: raw.Limit, Continue: raw.Continue, Raw: &raw}
	}
	return &toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, raw metav1.ListOptions) (runtime.Object, error) {
			list := &entregav1.EventTypeList{}
			return list, w.Client.List(ctx, list, options(raw))
		},
		WatchFuncWithContext: func(ctx context.Context, raw metav1.ListOptions) (watch.Interface, error) {
			return w.Client.Watch(ctx, &entregav1.EventTypeList{}, options(raw))
		},
	}
}

func (w *Watch) put(obj *entregav1.EventType) {
	if w.known == nil {
		w.known = sets.New[client.ObjectKey]()
	}
	w.known.Insert(client.ObjectKeyFromObject(obj))
	// The annotation that kubectl apply leaves is a second copy of the spec.
	obj.ManagedFields, obj.Annotations = nil, nil
	w.Catalogue.Put(obj)
}

// replace adds before it removes, so that a field that has moved to another object is never without a type.
func (w *Watch) replace(objects []any) {
	before := w.known
	w.known = nil
	for _, obj := range objects {
		w.put(obj.(*entregav1.EventType))
	}
	for key := range before.Difference(w.known) {
		w.Catalogue.Remove(key.Namespace, key.Name)
	}
	w.Catalogue.setRefused(w.Namespace, false)
	w.Answered()
}

// feed is the reflector's store. It is called on Run's goroutine, and only with EventTypes.
type feed struct {
	watch *Watch
	log   logr.Logger
}

func (f feed) Add(obj any) error {
	f.watch.put(obj.(*entregav1.EventType))
	return nil
}

func (f feed) Update(obj any) error { return f.Add(obj) }

func (f feed) Delete(obj any) error {
	key := client.ObjectKeyFromObject(obj.(*entregav1.EventType))
	f.watch.known.Delete(key)
	f.watch.Catalogue.Remove(key.Namespace, key.Name)
	return nil
}

func (f feed) Replace(objects []any, _ string) error {
	if f.watch.replace(objects); f.watch.obstacle != "" {
		f.watch.obstacle = ""
		f.log.Info("The event types are listed now", "count", len(objects))
	}
	return nil
}

func (feed) Resync() error { return nil }
