package rest

import (
	"net/http"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
)

var tenantRoutes = []route{
	newRoute(operation{
		pattern: "GET /me", id: "getCaller", summary: "Describe the caller's key or token",
		status: http.StatusOK,
	}, getCaller),
	newRoute(operation{
		pattern: "DELETE /me/token", id: "signOut", summary: "Revoke the token that makes this call",
		status: http.StatusNoContent,
	}, signOut),
	newRoute(operation{
		pattern: "GET /keys", id: "listKeyUses", summary: "List the API keys that have been used, with their last use",
		needs: auth.Read, status: http.StatusOK,
	}, listKeyUses),
	newRoute(operation{
		pattern: "GET /tenants", id: "listTenants", summary: "List or search tenants, by id",
		needs: auth.Read, status: http.StatusOK,
	}, listTenants),
	newRoute(operation{
		pattern: "GET /tenants/{tenant}", id: "getTenant", summary: "Get a tenant",
		needs: auth.Read, status: http.StatusOK,
	}, getTenant),
	newRoute(operation{
		pattern: "PATCH /tenants/{tenant}", id: "changeTenant", summary: "Name, suspend or resume a tenant",
		needs: auth.Manage, status: http.StatusOK,
		conflict: "The tenant is still being offboarded.",
	}, changeTenant),
	newRoute(operation{
		pattern: "DELETE /tenants/{tenant}", id: "offboardTenant",
		summary: "Suspend a tenant, and remove its endpoints, tokens and events",
		needs:   auth.Manage, status: http.StatusOK,
		unfinished: "The removal is still going on. It finishes whoever disconnects or restarts.",
	}, offboardTenant),
	newRoute(operation{
		pattern: "POST /tenants/{tenant}/tokens", id: "createToken", summary: "Issue a token for a tenant; the reply has it, this once",
		needs: auth.Manage, status: http.StatusCreated,
	}, createToken),
	newRoute(operation{
		pattern: "GET /tenants/{tenant}/tokens", id: "listTokens", summary: "List a tenant's live tokens, newest first",
		needs: auth.Read, status: http.StatusOK,
	}, listTokens),
	newRoute(operation{
		pattern: "DELETE /tenants/{tenant}/tokens/{id}", id: "revokeToken", summary: "Revoke a token",
		needs: auth.Manage, status: http.StatusNoContent,
	}, revokeToken),
}
