package auth

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/entrega-dev/entrega/dispatcher/internal/apikeys"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

func TestAuth(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Auth")
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

var _ = Describe("A rate limit", func() {
	var (
		clk     *clocktesting.FakeClock
		limiter *Limiter
		key     = fair.Owner{Namespace: "shop", Member: "app"}
	)
	BeforeEach(func() {
		clk = clocktesting.NewFakeClock(time.Now())
		limiter = NewLimiter(clk)
	})
	admitted := func(rate float64) (n int) {
		for limiter.Take(key, rate, 1, 0) == 0 {
			n++
		}
		return n
	}

	It("allows a burst of twice the rate, and then the rate", func() {
		Expect(admitted(10)).To(Equal(20))
		clk.Step(time.Second)
		Expect(admitted(10)).To(Equal(10))
		clk.Step(time.Hour)
		Expect(admitted(10)).To(Equal(20))
	})

	It("admits one request at a rate whose burst is less than one", func() {
		Expect(admitted(0.1)).To(Equal(1))
		Expect(limiter.Take(key, 0.1, 1, 0)).To(BeNumerically("~", 10*time.Second, time.Millisecond))
	})

	It("admits a large batch only from a full bucket, and remembers the debt", func() {
		batch := func() time.Duration { return max(limiter.Take(key, 2, 1, 0), limiter.Take(key, 2, 500, 1)) }
		Expect(limiter.Take(key, 2, 1, 0)).To(BeZero())
		Expect(batch()).To(Equal(time.Second / 2))
		clk.Step(time.Second / 2)
		Expect(batch()).To(BeZero())
		clk.Step(200 * time.Second)
		Expect(limiter.Take(key, 2, 1, 0)).To(Equal(48500 * time.Millisecond))
	})

	It("forgets keys that are idle", func() {
		limiter.Take(fair.Owner{Member: "revoked"}, 10, 1, 0)
		clk.Step(2 * time.Minute)
		limiter.Take(key, 10, 1, 0)
		Expect(limiter.buckets).To(HaveLen(1))
	})
})

var base64URL = base64.RawURLEncoding

// apiServer stands in for the three calls that tokens need, so that they can be counted. The end-to-end suite uses a real one.
type apiServer struct {
	key *ecdsa.PrivateKey
	// users has the user name of each token that is valid.
	users          sync.Map
	reviews, reads atomic.Int32
	down           atomic.Bool
}

func (a *apiServer) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	defer GinkgoRecover()
	body := must(io.ReadAll(req.Body))
	w.Header().Set("Content-Type", "application/json")
	switch {
	case a.down.Load():
		w.WriteHeader(http.StatusInternalServerError)
	case req.URL.Path == "/openid/v1/jwks":
		a.reads.Add(1)
		point := must(a.key.PublicKey.Bytes())
		fmt.Fprintf(w, `{"keys":[{"kty":"EC","crv":"P-256","x":%q,"y":%q}]}`, base64URL.EncodeToString(point[1:33]), base64URL.EncodeToString(point[33:]))
	case req.URL.Path == "/apis/authentication.k8s.io/v1/tokenreviews":
		a.reviews.Add(1)
		var review authenticationv1.TokenReview
		Expect(json.Unmarshal(body, &review)).To(Succeed())
		if user, ok := a.users.Load(review.Spec.Token); ok {
			review.Status = authenticationv1.TokenReviewStatus{
				Authenticated: true, Audiences: review.Spec.Audiences, User: authenticationv1.UserInfo{Username: user.(string)},
			}
		}
		Expect(json.NewEncoder(w).Encode(review)).To(Succeed())
	default:
		var review authorizationv1.SubjectAccessReview
		Expect(json.Unmarshal(body, &review)).To(Succeed())
		review.Status.Allowed = review.Spec.ResourceAttributes.Verb != "delete"
		Expect(json.NewEncoder(w).Encode(review)).To(Succeed())
	}
}

type noCredentials struct{}

func (noCredentials) Key(string) *apikeys.Key { return nil }

func (noCredentials) Token(context.Context, string) (Principal, error) {
	return Principal{}, ErrUnknown
}

var _ = Describe("A ServiceAccount token", func() {
	var (
		ctx     = context.Background()
		clk     *clocktesting.FakeClock
		api     *apiServer
		callers *Authenticator
	)
	newKey := func() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }
	BeforeEach(func() {
		clk, api = clocktesting.NewFakeClock(time.Now()), &apiServer{key: newKey()}
		server := httptest.NewServer(api)
		DeferCleanup(server.Close)
		cluster := &rest.Config{Host: server.URL, ContentConfig: rest.ContentConfig{ContentType: "application/json"}}
		callers = must(New(cluster, noCredentials{}, clk))
	})
	sign := func(key *ecdsa.PrivateKey, namespace string, life time.Duration) string {
		claims := fmt.Appendf(nil, `{"sub":"system:serviceaccount:%s:app","aud":["entrega"],"exp":%d}`, namespace, clk.Now().Add(life).Unix())
		signed := base64URL.EncodeToString([]byte(`{"alg":"ES256"}`)) + "." + base64URL.EncodeToString(claims)
		r, s, err := ecdsa.Sign(rand.Reader, key, new(sha256.Sum256([]byte(signed)))[:])
		Expect(err).NotTo(HaveOccurred())
		return signed + "." + base64URL.EncodeToString(slices.Concat(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))))
	}
	issue := func(namespace string, life time.Duration) string {
		token := sign(api.key, namespace, life)
		api.users.Store(token, "system:serviceaccount:"+namespace+":app")
		return token
	}
	refusal := func(token string) webhook.Kind {
		_, err := callers.Authenticate(ctx, token)
		Expect(err).To(HaveOccurred())
		return webhook.KindOf(err)
	}

	It("has a scope only if RBAC allows all of its verbs", func() {
		caller := must(callers.Authenticate(ctx, issue("shop", time.Hour)))
		Expect(caller.Scope).To(Equal(webhook.Scope{Namespace: "shop"}))
		Expect(caller.Require(Publish)).To(Succeed())
		Expect(caller.Require(Manage)).To(MatchError(ContainSubstring("create, update, delete on webhookendpoints.entrega.dev")))
	})

	It("is reviewed once a minute, and not trusted past its expiry", func() {
		token, brief := issue("shop", time.Hour), issue("shop", 30*time.Second)
		must(callers.Authenticate(ctx, token))
		must(callers.Authenticate(ctx, brief))
		api.users.Delete(token)
		clk.Step(59 * time.Second)
		must(callers.Authenticate(ctx, token))
		Expect(refusal(brief)).To(Equal(webhook.Unauthorized))
		clk.Step(time.Second)
		Expect([]webhook.Kind{refusal(token), refusal(token)}).To(HaveEach(webhook.Unauthorized))
		Expect(api.reviews.Load()).To(BeEquivalentTo(3))
	})

	It("is accepted in a flood of forged ones, which hardly reach the API server", func() {
		forger := newKey()
		for i := range 200 {
			Expect([]webhook.Kind{refusal(sign(forger, "shop", time.Hour)), refusal(fmt.Sprint("sk_live_", i))}).To(HaveEach(webhook.Unauthorized))
		}
		Expect(api.reviews.Load()).To(BeEquivalentTo(2 * unsignedReviewRate))
		Expect(api.reads.Load()).To(BeEquivalentTo(1))
		must(callers.Authenticate(ctx, issue("shop", time.Hour)))
	})

	It("is accepted while another namespace presents revoked ones", func() {
		for range 100 {
			refusal(sign(api.key, "other", time.Hour))
		}
		Expect(api.reviews.Load()).To(BeEquivalentTo(2 * signedReviewRate))
		must(callers.Authenticate(ctx, issue("shop", time.Hour)))
	})

	It("is neither accepted nor called bad while the API server is down", func() {
		token := issue("shop", time.Hour)
		api.down.Store(true)
		Expect(refusal(token)).To(Equal(webhook.Unavailable))
		api.down.Store(false)
		must(callers.Authenticate(ctx, token))
	})
})

// FuzzToken checks that no token and no key makes a signature pass by accident, or panics.
func FuzzToken(f *testing.F) {
	claims := base64URL.EncodeToString([]byte(`{"sub":"system:serviceaccount:shop:app","aud":"entrega","exp":1}`))
	header := func(alg string) string { return base64URL.EncodeToString([]byte(`{"alg":"`+alg+`"}`)) + "." }
	f.Add(header("RS256")+claims+".AAAA", "RSA", "", "AQAB", "AQAB")
	f.Add(header("ES512")+claims+".", "EC", "P-521", "", "")
	f.Fuzz(func(t *testing.T, token, kind, curve, a, b string) {
		var set jose.JSONWebKeySet
		keys := fmt.Appendf(nil, `{"keys":[{"kty":%q,"crv":%q,"n":%q,"e":%q,"x":%[3]q,"y":%[4]q}]}`, kind, curve, a, b)
		if c, ok := parseToken(token); ok && json.Unmarshal(keys, &set) == nil {
			NewWithT(t).Expect(c.signedBy(&set)).To(BeFalse())
		}
	})
}
