package transfer

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/endpointfile"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// storedEndpoint is an endpoint that the namespace has.
type storedEndpoint struct {
	// Row has no secret if the endpoint's credentials could not be read.
	endpointfile.Row
	id         string
	madeByREST bool
}

// importAction is what import does with a row.
type importAction string

const (
	actionCreate importAction = "create"
	actionUpdate importAction = "update"
	// actionNone is for an endpoint that is as its row says, and actionKeep for one that is left although it is not.
	actionNone importAction = "unchanged"
	actionKeep importAction = "differs"
)

// importStep is one row's part in an import, and what -o prints for it.
type importStep struct {
	Line       int          `json:"line"`
	Action     importAction `json:"action"`
	ID         string       `json:"id,omitempty"`
	Tenant     string       `json:"tenant,omitempty"`
	ExternalID string       `json:"externalId,omitempty"`
	// Differs names the columns in which the endpoint was not as the row says.
	Differs []string `json:"differs,omitempty"`
	// Written is true once the action has been carried out.
	Written bool `json:"written"`

	row endpointfile.Row
}

func (s *importStep) writes() bool { return s.Action == actionCreate || s.Action == actionUpdate }

// asStored returns a row as the dispatcher would keep it: with a URL's user and password in a header.
func asStored(row endpointfile.Row) endpointfile.Row {
	headers := map[string]string{}
	for name, value := range row.Headers {
		headers[http.CanonicalHeaderKey(name)] = value
	}
	if u, err := url.Parse(row.URL); err == nil && u.User != nil {
		password, _ := u.User.Password()
		headers["Authorization"] = "Basic " + base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password))
		u.User = nil
		row.URL = u.String()
	}
	row.Headers = headers
	return row
}

// match pairs each row with at most one endpoint, and each endpoint with at most one row: by identity, and
// what is left by tenant and URL, unless the two have different externalIds.
func match(rows []endpointfile.Row, stored []storedEndpoint) []*storedEndpoint {
	matched, taken := make([]*storedEndpoint, len(rows)), map[*storedEndpoint]bool{}
	for _, key := range []func(endpointfile.Row) string{
		func(r endpointfile.Row) string { return r.Identity() },
		func(r endpointfile.Row) string { r.ExternalID = ""; return r.Identity() },
		func(r endpointfile.Row) string { return fmt.Sprintf("%q %q", r.Tenant, r.URL) },
	} {
		candidates := map[string][]*storedEndpoint{}
		for i := range stored {
			k := key(stored[i].Row)
			candidates[k] = append(candidates[k], &stored[i])
		}
		for i, row := range rows {
			for _, e := range candidates[key(row)] {
				if matched[i] == nil && !taken[e] && (e.ExternalID == row.ExternalID || e.ExternalID == "" || row.ExternalID == "") {
					matched[i], taken[e] = e, true
				}
			}
		}
	}
	return matched
}

// differences returns the columns in which an endpoint is not as its row says. It ignores empty cells, and
// credentials that could not be read.
func differences(row endpointfile.Row, e *storedEndpoint) (columns []string) {
	for column, differs := range map[string]bool{
		"url":        row.URL != e.URL,
		"events":     len(row.Events) > 0 && !slices.Equal(row.Subscriptions(), e.Subscriptions()),
		"externalId": row.ExternalID != "" && row.ExternalID != e.ExternalID,
		"name":       row.Name != "" && row.Name != e.Name,
		"locked":     len(row.Locked) > 0 && !sets.New(row.Locked...).Equal(sets.New(e.Locked...)),
		"secret":     row.Secret != "" && e.Secret != "" && row.Secret != e.Secret,
		"headers":    len(row.Headers) > 0 && e.Secret != "" && !maps.Equal(row.Headers, e.Headers),
	} {
		if differs {
			columns = append(columns, column)
		}
	}
	slices.Sort(columns)
	return columns
}

// planImport decides each row's action. Its faults are those that the dispatcher cannot see in one row alone.
func planImport(rows []endpointfile.Row, stored []storedEndpoint, update bool) (steps []importStep, faults []endpointfile.Fault) {
	counts, normal := map[string]int{}, make([]endpointfile.Row, len(rows))
	for i := range stored {
		if stored[i].madeByREST {
			counts[stored[i].Tenant]++
		}
	}
	for i := range rows {
		normal[i] = asStored(rows[i])
	}
	for i, e := range match(normal, stored) {
		row := rows[i]
		step := importStep{Line: row.Line, Action: actionCreate, Tenant: row.Tenant, ExternalID: row.ExternalID, row: row}
		if e != nil {
			step.ID, step.Differs = e.id, differences(normal[i], e)
		}
		switch {
		case e == nil:
			counts[row.Tenant]++
			if row.Tenant != "" && counts[row.Tenant] > endpoint.MaxRESTEndpointsPerTenant {
				faults = append(faults, endpointfile.Fault{Line: row.Line, Message: fmt.Sprintf(
					"tenant: %q would have more than %d endpoints, which is the limit", row.Tenant, endpoint.MaxRESTEndpointsPerTenant)})
				continue
			}
		case len(step.Differs) == 0:
			step.Action = actionNone
		case !update:
			step.Action = actionKeep
		case !e.madeByREST:
			faults = append(faults, endpointfile.Fault{Line: row.Line, Message: "its endpoint " + e.id + " is managed in Kubernetes; change it there"})
			continue
		default:
			step.Action = actionUpdate
		}
		steps = append(steps, step)
	}
	return steps, faults
}

// missingSecrets refuses to generate a secret where the file should have had one, since the receiver would reject every request.
func missingSecrets(steps []importStep) (faults []endpointfile.Fault) {
	for i := range steps {
		if steps[i].Action == actionCreate && steps[i].row.SecretMissing {
			faults = append(faults, endpointfile.Fault{
				Line: steps[i].Line, Message: "secret: is empty; fill in the one that the customer holds, or add --generate-secrets",
			})
		}
	}
	return faults
}
