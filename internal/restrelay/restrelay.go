// Package restrelay is how the plugin reaches the REST API with Kubernetes credentials: it creates the
// resource restrequests in the history API, and the body and the reply are REST's own.
//
// The method and the target travel as headers. So one verb covers every route, and kube-apiserver neither
// decodes an escaped slash in a tenant's name nor logs what was searched for.
package restrelay

// Resource has no kind, so discovery does not list it.
const Resource = "restrequests"

const (
	// MethodHeader holds the REST request's method.
	MethodHeader = "Entrega-Method"
	// TargetHeader holds its path and query.
	TargetHeader = "Entrega-Target"
	// TokenHeader may hold a token of the namespace, which then acts in place of the Kubernetes user.
	TokenHeader = "Entrega-Token"
	// ReplyHeader tells REST's reply from a refusal by Kubernetes.
	ReplyHeader = "Entrega-Relayed"
)

// PassedHeaders are the headers of a REST request that are relayed.
var PassedHeaders = []string{"Content-Type", "Idempotency-Key", "If-Match", "If-None-Match"}
