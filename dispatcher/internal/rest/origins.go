package rest

import (
	"net/http"
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const allowOriginHeader = "Access-Control-Allow-Origin"

// AllowOrigins lets pages of the given origins call api, with a tenant's token.
func AllowOrigins(api http.Handler, origins []string) http.Handler {
	if len(origins) == 0 {
		return api
	}
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		header, origin := w.Header(), req.Header.Get("Origin")
		header.Add("Vary", "Origin")
		if !slices.Contains(origins, origin) || req.Header.Get("Sec-Fetch-Site") == "same-origin" {
			api.ServeHTTP(w, req)
			return
		}
		header.Set(allowOriginHeader, origin)
		if req.Method != http.MethodOptions {
			header.Set("Access-Control-Expose-Headers", "Retry-After")
			api.ServeHTTP(w, req)
			return
		}
		header.Set("Access-Control-Allow-Methods", "GET, POST, PATCH, DELETE")
		header.Set("Access-Control-Allow-Headers", "Authorization, Content-Type, "+idempotencyHeader)
		header.Set("Access-Control-Max-Age", "7200")
		w.WriteHeader(http.StatusNoContent)
	})
}

// checkBrowser refuses what must never be handed to a browser: anything that outlasts or outreaches a tenant's token.
func checkBrowser(w http.ResponseWriter, caller *auth.Principal) error {
	if w.Header()[allowOriginHeader] == nil {
		return nil
	}
	if caller.Kind == auth.APIKey || caller.Scope.Tenant == "" {
		return webhook.Errorf(webhook.Forbidden, "a page must call with a tenant's token; have your backend make one with POST /tenants/{tenant}/tokens")
	}
	return nil
}
