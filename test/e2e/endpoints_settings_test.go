package e2e_test

import (
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const endpointsPath = "/webhook-endpoints"

// described is an endpoint with more of its reply.
type described struct {
	ID, ObjectName, ManagedBy, URL, Secret, ExternalID, Health, Problem, DisabledReason, PublicKey string
	Ready, Paused                                                                                  bool
	HeaderNames                                                                                    []string
	Diagnosis                                                                                      struct{ Code, Cause, NextStep string }
	LastFailure                                                                                    struct {
		ResponseStatus int
		Error          string
	}
}

func (d described) path() string { return endpointsPath + "/" + d.ID }

func describedID(d described) string { return d.ID }

// withURL is a body with more members.
func withURL(url string, members ...string) string {
	return "{" + strings.Join(append(members, fmt.Sprintf(`"url":%q`, url)), ",") + "}"
}

func (a *account) add(body string, headers ...string) described {
	GinkgoHelper()
	return open[described](a.call("POST", endpointsPath, body, headers...), 201).Data
}

func (a *account) amend(e described, body string) described {
	GinkgoHelper()
	return open[described](a.call("PATCH", e.path(), body), 200).Data
}

// restSecrets returns the names of the Secrets of REST's endpoints.
func (a *account) restSecrets() (names []string) {
	GinkgoHelper()
	var secrets corev1.SecretList
	Expect(sys.Client.List(ctx, &secrets, client.InNamespace(a.Namespace))).To(Succeed())
	for _, secret := range secrets.Items {
		if strings.HasPrefix(secret.Name, "rest-") {
			names = append(names, secret.Name)
		}
	}
	return names
}

// atOnce sends n requests together, to the replicas in turn.
func (a *account) atOnce(n int, method, path, body string, headers ...string) []reply {
	replies := make([]reply, n)
	var racers sync.WaitGroup
	for i := range replies {
		racers.Go(func() {
			defer GinkgoRecover()
			replies[i] = request(method, urls[i%len(urls)]+path, body, append([]string{"Authorization", "Bearer " + a.Key}, headers...)...)
		})
	}
	racers.Wait()
	return replies
}

var _ = Describe("Settings over REST", Label("endpoints"), onBothDatabases, func() {
	It("takes every setting as the spec does, shows it, and clears it with null", func() {
		settings := map[string]string{
			"paused": "true", "ordered": "true", "filter": `"payload.total > 1"`, "rateLimit": `{"perSecond":5}`, "timeout": `"3s"`,
			"retry": `{"intervals":["1s","1m0s"],"jitterPercent":0}`, "autoDisable": `{"afterFailures":7,"onGone":true}`, "maxConcurrency": "4",
			"signatures": `[{"preset":"stripe","header":"Acme-Signature"}]`, "externalId": `"crm/7"`, "metadata": `{"plan":"ouro ✓"}`,
		}
		var members, nulls []string
		for key, value := range settings {
			members, nulls = append(members, fmt.Sprintf("%q:%s", key, value)), append(nulls, fmt.Sprintf("%q:null", key))
		}
		e, plain := shop.add(withURL(unusedURL, members...)), shop.add(withURL(unusedURL))
		Expect(e).To(And(HaveField("ManagedBy", "rest"), HaveField("Ready", true), HaveField("Health", "paused"), HaveField("Diagnosis.Code", "paused")))
		expectSettings := func() {
			GinkgoHelper()
			var spec map[string]json.RawMessage
			Expect(json.Unmarshal(must(json.Marshal(shop.object(e.ObjectName).Spec)), &spec)).To(Succeed())
			shown := get[map[string]json.RawMessage](shop, e.path())
			for key, value := range settings {
				Expect([]json.RawMessage{shown[key], spec[key]}).To(HaveEach(MatchJSON(value)), key)
			}
		}
		expectSettings()
		shop.amend(e, `{"name":"Renamed"}`)
		expectSettings()

		shop.amend(e, "{"+strings.Join(nulls, ",")+"}")
		cleared, unset := get[map[string]json.RawMessage](shop, e.path()), get[map[string]json.RawMessage](shop, plain.path())
		for key := range settings {
			Expect(cleared[key]).To(MatchJSON(unset[key]), key)
		}
		shop.amend(e, `{"metadata":{"old":"1"},"retry":{"honorRetryAfter":true}}`)
		shop.amend(e, "{"+strings.Join(members, ",")+"}")
		expectSettings()
	})

	It("refuses a bad setting by its key, in a create and a patch, and changes nothing", func() {
		e := shop.add(withURL(unusedURL, `"headers":{"X-Key":"kept"}`))
		before, secrets := shop.object(e.ObjectName).Spec, shop.restSecrets()
		for member, words := range map[string]string{
			`"filter":"payload.("`:                                     "filter: ",
			`"timeout":"2d"`:                                           "timeout: must be a duration",
			`"timeout":"1h","headers":{"A":"HIDDEN"}`:                  "timeout: must be a duration from 10ms",
			`"retry":{"interval":[]}`:                                  "retry.interval: unknown field",
			`"rateLimit":{"perSecond":0}`:                              "rateLimit.perSecond",
			`"maxConcurrency":1.5`:                                     "maxConcurrency: must be a whole number",
			`"metadata":{"a":1}`:                                       "metadata.a: must be a string",
			`"externalId":" x"`:                                        "externalId: must not begin",
			`"signatures":[{"preset":"nobody"}]`:                       "signatures[0]",
			`"signingKeyType":"RSA"`:                                   "signingKeyType",
			`"headers":{"Host":"HIDDEN"}`:                              "headers.Host: is reserved",
			`"headers":{"Authorization: HIDDEN":""}`:                   "headers: a name must be",
			`"headers":{"A":"HIDDEN\r\nB: c"}`:                         "headers.A: must not contain line breaks",
			`"tls":{"ca":"HIDDEN"}`:                                    "tls.ca: must hold a certificate",
			`"oauth2":{"tokenURL":"` + unusedURL + `","clientID":"a"}`: "oauth2.clientSecret: is required",
		} {
			refusal := And(beRefusal(422, words), HaveField("Body", Not(ContainSubstring("HIDDEN"))))
			Expect(shop.call("POST", endpointsPath, withURL(unusedURL, member, `"secret":"a-secret-from-before"`))).To(refusal, member)
			Expect(shop.call("PATCH", e.path(), "{"+member+"}")).To(refusal, member)
		}
		Expect(shop.call("PATCH", e.path(), `{"signingKeyType":"Ed25519"}`)).To(beRefusal(422, "signingKeyType: cannot be changed"))
		Expect(shop.object(e.ObjectName).Spec).To(Equal(before))
		Expect(shop.restSecrets()).To(Equal(secrets))
		Expect(get[[]described](shop, endpointsPath)).To(HaveLen(1))
	})

	It("makes every check of a dry run, and writes nothing", func() {
		body := withURL(unusedURL, `"externalId":"7"`, `"headers":{"X-Key":"k"}`, `"secret":"a-secret-from-before"`)
		Expect(open[described](shop.call("POST", endpointsPath+"?dryRun=true", body), 201).Data).
			To(And(HaveField("Ready", true), HaveField("HeaderNames", ConsistOf("X-Key")), HaveField("Secret", "")))
		Expect(shop.call("POST", endpointsPath+"?dryRun=true", withURL(unusedURL, `"timeout":"1h"`))).To(beRefusal(422, "timeout"))
		Expect(shop.restSecrets()).To(BeEmpty())
		Expect(get[[]described](shop, endpointsPath)).To(BeEmpty())

		e := shop.add(body, "Idempotency-Key", "k")
		before, secrets := shop.object(e.ObjectName).Spec, shop.restSecrets()
		Expect(open[described](shop.call("POST", endpointsPath+"?dryRun=true", body, "Idempotency-Key", "k"), 201).Data.ID).To(Equal(e.ID))
		Expect(shop.call("POST", endpointsPath+"?dryRun=true", body)).To(beRefusal(409, "externalId"))
		Expect(open[described](shop.call("PATCH", e.path()+"?dryRun=true", `{"paused":true,"headers":{"B":"b"}}`), 200).Data).
			To(And(HaveField("Paused", true), HaveField("HeaderNames", ConsistOf("B"))))
		Expect(shop.call("PATCH", e.path()+"?dryRun=true", `{"timeout":"1h"}`)).To(beRefusal(422, "timeout"))
		Expect(shop.call("POST", e.path()+"/rotate-secret?dryRun=true", `{"secret":"whsec_?"}`)).To(beRefusal(422, "secret"))
		Expect(open[described](shop.call("POST", e.path()+"/rotate-secret?dryRun=true", `{"secret":"another-good-secret"}`), 200).Data.Secret).To(BeEmpty())
		Expect(shop.object(e.ObjectName).Spec).To(Equal(before))
		Expect(shop.restSecrets()).To(Equal(secrets))
		Expect(shop.signingSecret(e.ObjectName)).To(Equal("a-secret-from-before"))
	})

	It("sends headers, a token and a client certificate from Secrets that the endpoint owns, and never shows them", func() {
		crm, issuer := newUnstartedReceiver(200), newReceiver(0)
		crm.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
		crm.StartTLS()
		issuer.handle(func(w http.ResponseWriter, a arrival) {
			_, secret, _ := (&http.Request{Header: a.Header}).BasicAuth()
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"access_token":"for-%s","token_type":"Bearer"}`, secret)
		})
		certificate, key, err := cert.GenerateSelfSignedCertKey("alice", nil, nil)
		Expect(err).NotTo(HaveOccurred())
		created := shop.call("POST", endpointsPath, withURL(crm.URL, `"headers":{"x-api-key":"HIDDEN-1","X-Old":"HIDDEN-2"}`,
			fmt.Sprintf(`"oauth2":{"tokenURL":%q,"clientID":"shop","clientSecret":"HIDDEN-3","params":{"audience":"crm"}}`, issuer.URL),
			fmt.Sprintf(`"tls":{"ca":%q,"certificate":%q,"key":%q}`, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: crm.Certificate().Raw}), certificate, key)))
		e := open[described](created, 201).Data
		Expect(e.HeaderNames).To(Equal([]string{"X-Api-Key", "X-Old"}))
		Expect(shop.deliver("e", "1").Status).To(Equal("succeeded"))
		Expect(crm.last()).To(And(haveHeader("X-Api-Key", "HIDDEN-1"), haveHeader("Authorization", "Bearer for-HIDDEN-3"), HaveField("Client", HavePrefix("alice"))))
		Expect(issuer.last().Body).To(ContainSubstring("audience=crm"))
		Expect(strings.Fields(shop.kubectl("get", "secrets", "-l", "entrega.dev/use=endpoint", "-o=jsonpath={..ownerReferences[*].name}"))).
			To(And(HaveLen(4), HaveEach(e.ObjectName)))

		shop.amend(e, `{"headers":{"X-New":"HIDDEN-4"},"oauth2":null}`)
		eventuallySends(crm).Should(haveHeader("X-New", "HIDDEN-4"))
		Expect(crm.last().Header).NotTo(Or(HaveKey("X-Old"), HaveKey("Authorization")))
		Expect(shop.restSecrets()).To(HaveLen(3))
		audit := shop.call("GET", "/audit", "")
		Expect(audit.Body).To(And(ContainSubstring("endpoint.created"), ContainSubstring("endpoint.updated"),
			ContainSubstring(`"headers":{"from":null,"to":"[hidden]"}`), ContainSubstring(`"oauth2":{"from":"[hidden]","to":null}`)))
		Expect(created.Body + shop.call("GET", endpointsPath, "").Body + audit.Body + shop.kubectl("get", "whe,events", "-o=yaml") + sys.Logs()).
			NotTo(Or(ContainSubstring("HIDDEN-"), ContainSubstring("PRIVATE KEY")))

		Expect(shop.call("DELETE", e.path(), "").Status).To(Equal(204))
		Expect(shop.restSecrets()).To(BeEmpty())
	})

	It("turns user:password@ into a header, which follows a new path but not a new origin", func() {
		first, second := newReceiver(200), newReceiver(200)
		as := func(user, url string) string { return strings.Replace(url, "//", "//"+user+"@", 1) }
		e := shop.add(withURL(as("ana:p%40ss", first.URL), `"headers":{"X-Team":"sales"}`))
		Expect(e).To(And(HaveField("URL", first.URL), HaveField("HeaderNames", ConsistOf("Authorization", "X-Team"))))
		shop.amend(e, withURL(first.URL+"/v2"))
		shop.deliver("e", "1")
		Expect(first.last()).To(haveHeader("Authorization", "Basic YW5hOnBAc3M="))

		Expect(shop.call("PATCH", e.path(), withURL(second.URL))).To(beRefusal(422, "headers: ", "another origin"))
		Expect(shop.call("PATCH", e.path(), withURL(as("bo:b", second.URL)))).To(beRefusal(422, "headers: ", "another origin"))
		Expect(shop.amend(e, withURL(as("bo:b", second.URL), `"headers":null`)).HeaderNames).To(ConsistOf("Authorization"))
		eventuallySends(second).Should(haveHeader("Authorization", "Basic Ym86Yg=="))
		Expect(second.last().Header).NotTo(HaveKey("X-Team"))
		Expect(shop.amend(e, withURL(first.URL, `"headers":null`)).HeaderNames).To(BeEmpty())
	})

	It("leaves alone what was last set in Kubernetes", func() {
		e := shop.add(withURL(unusedURL, `"timeout":"3s"`, `"paused":true`))
		shop.patch(e.ObjectName, "timeout: 4s")
		for _, body := range []string{`{"timeout":"5s"}`, `{"timeout":null}`} {
			Expect(shop.call("PATCH", e.path(), body)).To(beRefusal(403, "timeout: ", "Kubernetes"))
		}
		shop.amend(e, `{"timeout":"4s","paused":false,"name":"Mine"}`)
		shop.patch(e.ObjectName, "timeout: null")
		shop.amend(e, `{"timeout":"5s"}`)

		shop.secret("token", "endpoint", map[string]string{"Authorization": "Bearer theirs"})
		shop.patch(e.ObjectName, "headersSecretName: token")
		for _, body := range []string{`{"headers":null}`, `{"headers":{"A":"b"}}`, withURL("https://other.invalid", `"headers":null`), withURL(unusedURL + "/x")} {
			Expect(shop.call("PATCH", e.path(), body)).To(beRefusal(403, "Kubernetes"), body)
		}
		Expect(shop.call("DELETE", e.path(), "").Status).To(Equal(204))
		Expect(shop.kubectl("get", "secret", "token", "-o=name")).NotTo(BeEmpty())
	})

	It("still manages an endpoint that was restored from a backup", func() {
		e := shop.add(withURL(unusedURL, `"timeout":"3s"`, `"headers":{"A":"b"}`))
		var backup unstructured.UnstructuredList
		Expect(backup.UnmarshalJSON([]byte(shop.kubectl("get", "secrets,whe", "-o=json")))).To(Succeed())
		Expect(shop.call("DELETE", e.path(), "").Status).To(Equal(204))
		for _, item := range backup.Items {
			if strings.HasPrefix(item.GetName(), e.ObjectName) {
				item.SetOwnerReferences(nil)
				item.SetUID("")
				item.SetResourceVersion("")
				Expect(sys.Client.Create(ctx, &item, client.FieldOwner("restorer"))).To(Succeed())
			}
		}
		shop.settle(e.ObjectName)
		Expect(get[described](shop, e.path()+"/secret").Secret).To(Equal(e.Secret))
		Expect(shop.amend(e, `{"timeout":"4s","headers":{"C":"d"}}`).HeaderNames).To(ConsistOf("C"))
	})

	It("manages an endpoint that the previous release made, whose field manager was the program's name", func() {
		must(shop.tryKubectl(`{"apiVersion":"entrega.dev/v1","kind":"WebhookEndpoint","spec":{"url":"`+unusedURL+`"},
			"metadata":{"name":"rest-old","labels":{"entrega.dev/created-by":"rest"}}}`, "create", "--field-manager=entrega", "-f", "-"))
		e := described{ID: shop.settle("rest-old").Status.ID}
		Expect(get[described](shop, e.path()+"/secret").Secret).To(HavePrefix("whsec_"))
		manifest := fmt.Sprintf(`{"apiVersion":"v1","kind":"Secret","stringData":{"secret":"set-in-kubernetes-by-hand"},
			"metadata":{"name":%q,"labels":{"entrega.dev/use":"endpoint"}}}`, shop.status("rest-old").SigningSecretName)
		must(shop.tryKubectl(manifest, "replace", "-f", "-"))
		Expect(shop.call("GET", e.path()+"/secret", "")).To(beRefusal(403, "Kubernetes"))
	})

	It("keeps an externalId unique within its tenant, in a race too", func() {
		replies := shop.atOnce(4, "POST", endpointsPath, withURL(unusedURL, `"externalId":"7"`, `"tenant":"acme"`))
		Expect(replies).To(ConsistOf(HaveField("Status", 201), beRefusal(409, "externalId"), beRefusal(409), beRefusal(409)))
		shop.add(withURL(unusedURL, `"externalId":"7"`, `"tenant":"globex"`))
		other := shop.add(withURL(unusedURL, `"tenant":"acme"`))
		Expect(shop.call("PATCH", other.path(), `{"externalId":"7"}`)).To(beRefusal(409, "externalId"))
		Expect(get[[]described](shop, endpointsPath+"?externalId=7")).To(HaveLen(2))
		Expect(get[[]described](shop, endpointsPath+"?externalId=7&tenant=acme")).To(HaveLen(1))
	})

	It("says what is wrong and what to do, and finds endpoints by text and health", func() {
		failing := shop.add(withURL(newReceiver(404).URL+"/hidden-path", `"name":"Loja São João"`, `"retry":{"intervals":[]}`, `"autoDisable":{"afterFailures":2}`))
		fine := shop.add(withURL(unusedURL, `"events":["never"]`, `"externalId":"CRM-7"`))
		broken := shop.endpoint("broken", unusedURL, "events: [never]", "headersSecretName: absent")
		found := func(query string) []string { return ids(get[[]described](shop, endpointsPath+"?"+query), describedID) }
		Expect(found("q=s%C3%83o+jo")).To(ConsistOf(failing.ID))
		Expect(found("q=crm-")).To(ConsistOf(fine.ID))
		Expect(found("q=receiver.invalid")).To(ConsistOf(fine.ID, broken))
		Expect(found("q=hidden-path")).To(ConsistOf(failing.ID))
		Expect(found("q=" + failing.URL)).To(ConsistOf(failing.ID))
		Expect(get[described](shop, endpointsPath+"/"+broken)).To(And(HaveField("ManagedBy", "kubernetes"), HaveField("Ready", false),
			HaveField("Problem", ContainSubstring(`"absent"`)), HaveField("Diagnosis.Code", "not_ready")))

		shop.deliver("e", "1")
		Expect(get[described](shop, failing.path())).To(And(HaveField("Health", "failing"), HaveField("Ready", true), HaveField("LastFailure.ResponseStatus", 404),
			HaveField("Diagnosis.Code", "not_found"), HaveField("Diagnosis.NextStep", "Check url. Then test it.")))
		Eventually(found).WithArguments("health=failing").Should(ConsistOf(failing.ID))
		shop.deliver("e", "2")
		Expect(get[described](shop, failing.path())).To(And(HaveField("Ready", false), HaveField("DisabledReason", "TooManyFailures")))
		Eventually(found).WithArguments("health=disabled").Should(ConsistOf(failing.ID))
		Expect(found("health=unhealthy")).To(ConsistOf(failing.ID, broken))
		Expect(found("health=healthy")).To(ConsistOf(fine.ID))
	})
})
