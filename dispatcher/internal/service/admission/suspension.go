package admission

// TenantSuspended reports whether a tenant is suspended, whoever the caller is.
func (r *Request) TenantSuspended(namespace, tenant string) bool {
	return tenant != "" && r.controller.opts.Suspended(namespace, tenant)
}
