package endpointrepo

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/kube/watch"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// requestSpecAnnotation holds "store:spec". Only the database that made a request's fingerprint can make it again, so
// this has a mark of that database, and a plain digest of the part of the request that is no secret.
const requestSpecAnnotation = "entrega.dev/request-spec"

// plainDigest returns 32 hexadecimal digits that need no database. The values must hold no secret.
func plainDigest(values ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", values))
	return hex.EncodeToString(sum[:16])
}

// requestSpec returns the value of requestSpecAnnotation.
func (c *creation) requestSpec() (string, error) {
	spec, err := json.Marshal(&c.obj.Spec)
	return c.repo.Fingerprint(c.obj.Name)[:12] + ":" + plainDigest(c.request.IdempotencyKey, string(spec), fmt.Sprint(c.imported != nil)), err
}

// asFirstMade returns the creation that has made an endpoint, or Conflict if that had other content than this one.
func (c *creation) asFirstMade(ctx context.Context, live *watch.Endpoint) (*creation, error) {
	annotations := live.Object().Annotations
	fingerprint := annotations[requestAnnotation]
	if fingerprint == c.obj.Annotations[requestAnnotation] {
		return c, nil
	}
	conflict := webhook.Errorf(webhook.Conflict, "Idempotency-Key: was already used to create endpoint %s, with other content", live.ID)
	store, _, _ := strings.Cut(c.obj.Annotations[requestSpecAnnotation], ":")
	if len(fingerprint) < endpoints.SecretVersionChars || strings.HasPrefix(annotations[requestSpecAnnotation], store) {
		return nil, conflict
	}
	// The database has been replaced, so the request is compared with what the first one has left in Kubernetes.
	first, err := c.repo.newCreation(ctx, c.by, c.request, fingerprint)
	if err != nil {
		return nil, err
	}
	same, err := first.hasMadeSpec(ctx, live.Object())
	if same {
		same, err = first.hasMadeSecrets(ctx, live.Object())
	}
	switch {
	case err != nil:
		return nil, err
	case !same:
		return nil, conflict
	}
	return first, nil
}

func (c *creation) hasMadeSpec(ctx context.Context, live *entregav1.WebhookEndpoint) (bool, error) {
	if _, first, noted := strings.Cut(live.Annotations[requestSpecAnnotation], ":"); noted {
		return strings.HasSuffix(c.obj.Annotations[requestSpecAnnotation], ":"+first), nil
	}
	// Without a digest the stored spec must do. The API server adds the defaults, and a new generation if anything differs.
	tried := live.DeepCopy()
	tried.Spec = *c.obj.Spec.DeepCopy()
	err := c.repo.patch(ctx, tried, lockedMergeFrom(live), client.DryRunAll)
	if webhook.KindOf(err) == webhook.Invalid {
		return false, nil
	}
	return err == nil && tried.Generation == live.Generation, err
}

// hasMadeSecrets passes over those that have since been replaced or rotated.
func (c *creation) hasMadeSecrets(ctx context.Context, live *entregav1.WebhookEndpoint) (bool, error) {
	for _, made := range append(slices.Clone(c.secrets), c.imported) {
		if made == nil {
			continue
		}
		stored, err := c.repo.secrets.read(ctx, live.Namespace, made.Name)
		if err != nil {
			return false, err
		}
		if stored != nil && stored.Annotations[endpoint.RotatedForAnnotation] == "" && !maps.EqualFunc(stored.Data, made.Data, bytes.Equal) {
			return false, nil
		}
	}
	return true, nil
}
