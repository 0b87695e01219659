package historyapi

import (
	"net/http"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/internal/restrelay"
)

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
