// Package historyapi is the aggregated API history.entrega.dev. Kube-apiserver proxies to it and says
// who is calling; it asks kube-apiserver what they may do.
//
// No resource has watch or delete, because those verbs make the garbage collector, the quota
// controller, Argo CD and Velero load every record.
package historyapi

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	openapinamer "k8s.io/apiserver/pkg/endpoints/openapi"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	genericserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/util/compatibility"
	clientrest "k8s.io/client-go/rest"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/historyapi/openapi"
	"github.com/entrega-dev/entrega/dispatcher/internal/service"
	"github.com/entrega-dev/entrega/internal/restrelay"
)

// NewHandler returns the API. Discovery works once access has its settings; the resources answer 503 until the gate opens.
func NewHandler(gate *service.Gate, access *Access, relayed REST) (http.Handler, error) {
	public, scheme := runtime.NewScheme(), runtime.NewScheme()
	if err := errors.Join(historyv1.AddToScheme(public), addToServerScheme(scheme)); err != nil {
		return nil, err
	}
	codecs := serializer.NewCodecFactory(scheme)
	config := genericserver.NewConfig(codecs)
	config.EffectiveVersion = compatibility.DefaultBuildEffectiveVersion()
	// The library insists on both, although nothing here calls the server itself.
	config.ExternalAddress, config.LoopbackClientConfig = "localhost:443", &clientrest.Config{}
	config.EnableIndex, config.EnableProfiling, config.EnableMetrics = false, false, false
	// These are first come, first served, so they are set above what one caller's share of memory allows.
	config.MaxRequestsInFlight, config.MaxMutatingRequestsInFlight = 1024, 1024
	config.BuildHandlerChainFunc = func(api http.Handler, c *genericserver.Config) http.Handler {
		return genericserver.DefaultBuildHandlerChain(withRelay(withRequest(api, gate, access, c.Serializer), relayed, access, c.Serializer), c)
	}
	config.Authentication.Authenticator, config.Authorization.Authorizer = access.authenticator, access.authorizer
	namer := openapinamer.NewDefinitionNamer(public)
	config.OpenAPIConfig = genericserver.DefaultOpenAPIConfig(openapi.GetOpenAPIDefinitions, namer)
	config.OpenAPIV3Config = genericserver.DefaultOpenAPIV3Config(openapi.GetOpenAPIDefinitions, namer)
	config.OpenAPIConfig.Info.Title, config.OpenAPIV3Config.Info.Title = "Entrega", "Entrega"
	server, err := config.Complete(nil).New("entrega-history", genericserver.NewEmptyDelegate())
	if err != nil {
		return nil, fmt.Errorf("building the history API: %w", err)
	}

	group := genericserver.NewDefaultAPIGroupInfo(historyv1.GroupVersion.Group, scheme, runtime.NewParameterCodec(scheme), codecs)
	group.NegotiatedSerializer = withoutProtobuf{codecs}
	group.VersionedResourcesStorageMap[historyv1.GroupVersion.Version] = map[string]rest.Storage{
		"deliveries":           &deliveries{resource[*historyv1.Delivery]{"delivery"}},
		"deliveries/redeliver": newDeliveryAction(redeliver),
		"deliveries/retry":     newDeliveryAction(retryDelivery),
		"deliveries/cancel":    newDeliveryAction(cancelDelivery),
		"webhookevents":        &events{resource[*historyv1.WebhookEvent]{"webhookevent"}},
		"endpointtests":        newOperation("endpointtest", test),
		"endpointrecoveries":   newOperation("endpointrecovery", recoverEvents),
		"endpointretries":      newOperation("endpointretry", retryEndpoint),
		"recoveryreports":      newOperation("recoveryreport", reportRecovery),
		"endpointreports":      newOperation("endpointreport", reportEndpoint),
		"attemptreports":       newOperation("attemptreport", reportAttempts),
		consoleTokens:          newOperation("consoletoken", issueConsoleToken),
	}
	if err := server.InstallAPIGroup(&group); err != nil {
		return nil, fmt.Errorf("building the history API: %w", err)
	}
	api := server.PrepareRun().Handler
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if access.loaded() {
			api.ServeHTTP(w, req)
		} else {
			http.Error(w, "the dispatcher is starting", http.StatusServiceUnavailable)
		}
	}), nil
}

// addToServerScheme lets the one version stand in for the internal one, which the library converts through.
func addToServerScheme(scheme *runtime.Scheme) error {
	if err := historyv1.AddToScheme(scheme); err != nil {
		return err
	}
	scheme.AddKnownTypes(schema.GroupVersion{Group: historyv1.GroupVersion.Group, Version: runtime.APIVersionInternal},
		&historyv1.Delivery{}, &historyv1.DeliveryList{}, &historyv1.WebhookEvent{}, &historyv1.WebhookEventList{},
		&historyv1.EndpointTest{}, &historyv1.EndpointRecovery{}, &historyv1.EndpointReport{}, &historyv1.AttemptReport{}, &historyv1.ConsoleToken{},
		&historyv1.EndpointRetry{}, &historyv1.RecoveryReport{})
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	return errors.Join(
		scheme.SetVersionPriority(historyv1.GroupVersion),
		scheme.AddFieldLabelConversionFunc(historyv1.GroupVersion.WithKind("Delivery"), selectable(deliveryFields(&historyv1.Delivery{}))),
		scheme.AddFieldLabelConversionFunc(historyv1.GroupVersion.WithKind("WebhookEvent"), selectable(eventFields(&historyv1.WebhookEvent{}))))
}

// withoutProtobuf keeps a client that prefers protobuf from being promised what the types cannot give.
type withoutProtobuf struct{ runtime.NegotiatedSerializer }

func (w withoutProtobuf) SupportedMediaTypes() (supported []runtime.SerializerInfo) {
	for _, info := range w.NegotiatedSerializer.SupportedMediaTypes() {
		if info.MediaType != runtime.ContentTypeProtobuf {
			supported = append(supported, info)
		}
	}
	return supported
}

// REST is the API that the resource restrequests leads to.
type REST struct {
	Handler http.Handler
	Callers *auth.Authenticator
}

// withRelay runs after authorization, which has allowed only the relaying. What the request may do in
// REST is decided there, by its caller's scopes.
func withRelay(next http.Handler, api REST, access *Access, serializer runtime.NegotiatedSerializer) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		ctx := req.Context()
		info, _ := request.RequestInfoFrom(ctx)
		if info.APIGroup != historyv1.GroupVersion.Group || info.Resource != restrelay.Resource || info.Verb != "create" || info.Name != "" || info.Namespace == "" {
			next.ServeHTTP(w, req)
			return
		}
		method, token := req.Header.Get(restrelay.MethodHeader), req.Header.Get(restrelay.TokenHeader)
		target, err := url.ParseRequestURI(req.Header.Get(restrelay.TargetHeader))
		if err != nil || method == "" {
			refusal := apierrors.NewBadRequest("the headers " + restrelay.MethodHeader + " and " + restrelay.TargetHeader + " must hold a method and a path")
			responsewriters.ErrorNegotiated(refusal, serializer, historyv1.GroupVersion, w, req)
			return
		}
		relayed := req.WithContext(auth.WithRelayedCaller(ctx, func() (auth.Principal, error) {
			if token == "" {
				return access.review(ctx, info.Namespace)
			}
			caller, err := api.Callers.Authenticate(ctx, token)
			if err == nil && caller.Scope.Namespace != info.Namespace {
				return auth.Principal{}, auth.ErrUnknown
			}
			return caller, err
		}))
		relayed.Method, relayed.URL, relayed.RequestURI, relayed.Header = method, target, target.RequestURI(), http.Header{}
		for _, name := range restrelay.PassedHeaders {
			if values := req.Header[name]; values != nil {
				relayed.Header[name] = values
			}
		}
		w.Header().Set(restrelay.ReplyHeader, "true")
		api.Handler.ServeHTTP(w, relayed)
	})
}
