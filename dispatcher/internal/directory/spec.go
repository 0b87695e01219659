package directory

import (
	"crypto/sha256"
	"encoding/json"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/memo"
)

// splitSpec is what an entry keeps of its spec, beside the URL, the events and the tenant. A whole spec takes a fifth
// of an endpoint's memory, and most of its fields have the same values in thousands of endpoints.
type splitSpec struct {
	displayName, externalID string
	metadata                map[string]string
	// common has the other fields, and is shared by all entries in which they are the same.
	common *memo.Result[entregav1.WebhookEndpointSpec]
}

// commonSpecs has a digest of their JSON as its key.
var commonSpecs memo.Shared[[sha256.Size]byte, entregav1.WebhookEndpointSpec]

// SetSpec gives a new entry its spec, and so its URL, events and tenant. The entry shares memory with spec.
func (e *Entry) SetSpec(spec *entregav1.WebhookEndpointSpec) {
	e.URL, e.Events, e.Tenant = spec.URL, spec.Events, spec.Tenant
	common := *spec
	common.URL, common.Events, common.Tenant, common.DisplayName, common.ExternalID, common.Metadata = "", nil, "", "", "", nil
	text, _ := json.Marshal(&common) // No field of a spec can fail to encode.
	e.spec = splitSpec{
		displayName: spec.DisplayName, externalID: spec.ExternalID, metadata: spec.Metadata,
		common: commonSpecs.Get(sha256.Sum256(text), func() (entregav1.WebhookEndpointSpec, error) { return common, nil }),
	}
}

// Spec puts the spec together for each call. Its maps, slices and pointers are shared, and must not be written through.
func (e *Entry) Spec() *entregav1.WebhookEndpointSpec {
	var spec entregav1.WebhookEndpointSpec
	e.fillSpec(&spec)
	return &spec
}

// fillSpec leaves Spec short enough to be inlined, so that reading a field of the result allocates nothing.
func (e *Entry) fillSpec(spec *entregav1.WebhookEndpointSpec) {
	if e.spec.common != nil {
		*spec = e.spec.common.Value
	}
	spec.URL, spec.Events, spec.Tenant = e.URL, e.Events, e.Tenant
	spec.DisplayName, spec.ExternalID, spec.Metadata = e.spec.displayName, e.spec.externalID, e.spec.metadata
}
