// Package fair divides whatever users share by namespace, then by tenant, then by endpoint.
//
// Shares says how much of a capacity each may hold, and Queue whose turn it is. Pool joins the two
// for callers that wait.
package fair

// Owner is whose share something is charged to. An empty level is a share like any other: that of
// the namespace's own keys, or of the tenant's own requests.
type Owner struct {
	Namespace, Tenant string
	// Member is an endpoint's id, or the name of the key or token that makes a request.
	Member string
}

const levels = 3

func (o Owner) path() [levels]string { return [levels]string{o.Namespace, o.Tenant, o.Member} }
