package history

import (
	"context"
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/check"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/internal/trail"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// maxSecretNameChars is Kubernetes' limit.
const maxSecretNameChars = 253

// PluginAct is something that the plugin does in Kubernetes, where the dispatcher cannot see who its user is.
type PluginAct struct {
	Action webhook.Action
	// Tenant is that of the key, or the one to which an export is limited.
	Tenant string
	// EndpointID is for a rotation or an update.
	EndpointID string
	// KeyName and Scopes are for a key.
	KeyName string
	Scopes  []string
	// Endpoints is how many an export has.
	Endpoints int
}

// PluginActs puts the plugin's acts in the audit trail, under the name that Kubernetes has verified.
type PluginActs struct{ Trail trail.Trail }

// Record adds the line of an export or of a key. An endpoint's change is only announced, since the watch adds its line.
func (s PluginActs) Record(ctx context.Context, r *admission.Request, act PluginAct) error {
	if err := r.RequireWholeNamespace(auth.Manage, "add to the audit trail"); err != nil {
		return err
	}
	if r.Caller.Kind != auth.KubernetesUser {
		return check.Forbidden("only kubectl entrega, which calls through the Kubernetes API, can add to the audit trail")
	}
	if fault := check.TextFault(act.Tenant, check.MaxNameChars); fault != "" {
		return check.Invalid("tenant: %s", fault)
	}
	line := webhook.AuditLine{Action: act.Action, Tenant: act.Tenant, Changes: webhook.Changes{}}
	switch act.Action {
	case webhook.EndpointUpdated, webhook.SecretRotated:
		var valid bool
		if line.EndpointID, valid = webhook.ParseID(webhook.EndpointPrefix, act.EndpointID); !valid {
			return check.Invalid("endpointId: must be %s and 26 more characters", webhook.EndpointPrefix)
		}
		return s.Trail.Announce(ctx, &r.Caller, line)
	case webhook.SecretExported:
		if act.Endpoints < 0 {
			return check.Invalid("endpoints: must not be negative")
		}
		line.Changes.With("endpoints", nil, act.Endpoints)
	case webhook.KeyCreated, webhook.KeyRevoked:
		if act.KeyName == "" || check.TextFault(act.KeyName, maxSecretNameChars) != "" {
			return check.Invalid("name: must be the name of the key's Secret")
		}
		scopes := slices.DeleteFunc([]auth.Permission{auth.Publish, auth.Read, auth.Manage}, func(p auth.Permission) bool { return !slices.Contains(act.Scopes, string(p)) })
		line.Changes.With("name", nil, act.KeyName).With("scopes", nil, scopes)
	default:
		return check.Invalid("action: must be one of %s, %s, %s, %s and %s",
			webhook.SecretExported, webhook.KeyCreated, webhook.KeyRevoked, webhook.SecretRotated, webhook.EndpointUpdated)
	}
	return s.Trail.Record(ctx, &r.Caller, line)
}
