package e2e_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/testenv"
	"github.com/entrega-dev/entrega/internal/testenv/system"
)

const deliveriesPath = "/webhook-endpoints/deliveries"

// account is a namespace, and a key to call REST with.
type account struct{ system.Account }

func newAccount() *account {
	a := &account{must(sys.NewAccount(ctx))}
	DeferCleanup(sys.DeleteEndpoints, ctx, a.Namespace)
	return a
}

func (a *account) withKey(opts system.KeyOptions) *account {
	return &account{system.Account{Namespace: a.Namespace, Key: must(sys.NewKey(ctx, a.Namespace, opts))}}
}

type reply struct {
	Status int
	Header http.Header
	Body   string
}

var turn atomic.Int64

// call sends events and deliveries to the replicas in turn. Endpoints go to the first, since the
// others know of a change only after their watch's delay. headers are names and values.
func (a *account) call(method, path, body string, headers ...string) reply {
	GinkgoHelper()
	url := urls[0]
	if strings.HasPrefix(path, "/events") || strings.HasPrefix(path, deliveriesPath) {
		url = urls[int(turn.Add(1))%len(urls)]
	}
	return request(method, url+path, body, append([]string{"Authorization", "Bearer " + a.Key}, headers...)...)
}

func request(method, url, body string, headers ...string) reply {
	GinkgoHelper()
	req := must(http.NewRequestWithContext(ctx, method, url, strings.NewReader(body)))
	req.Close = true
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	Expect(err).NotTo(HaveOccurred())
	defer resp.Body.Close()
	expectDocumented(req, resp.StatusCode)
	return reply{resp.StatusCode, resp.Header, string(must(io.ReadAll(resp.Body)))}
}

type envelope[T any] struct {
	Data       T
	NextCursor string
	HasMore    bool
}

func open[T any](r reply, status int) (e envelope[T]) {
	GinkgoHelper()
	Expect(r.Status).To(Equal(status), r.Body)
	Expect(json.Unmarshal([]byte(r.Body), &e)).To(Succeed())
	return e
}

func get[T any](a *account, path string) T {
	GinkgoHelper()
	return open[T](a.call("GET", path, ""), 200).Data
}

// beRefusal matches a reply in the error envelope whose message has all of words.
func beRefusal(status int, words ...string) types.GomegaMatcher {
	matchers := []types.GomegaMatcher{Not(BeEmpty())}
	for _, word := range words {
		matchers = append(matchers, ContainSubstring(word))
	}
	return And(HaveField("Status", status), WithTransform(func(r reply) string {
		var e struct {
			Error struct{ Type, Message string }
		}
		if json.Unmarshal([]byte(r.Body), &e) != nil || e.Error.Type == "" {
			return ""
		}
		return e.Error.Message
	}, And(matchers...)))
}

type event struct {
	ID, Field, Tenant, CreatedAt string
	Payload                      json.RawMessage
	DeliveryIDs                  []string
}

type delivery struct {
	ID, EndpointID, EventID, Field, Tenant, Status, ResponseBody, Error, RedeliveryOf string
	Attempt, ResponseStatus                                                           int
	NextRetryAt                                                                       *time.Time
	Attempts                                                                          []struct {
		Attempt, ResponseStatus, DurationMs int
		StartedAt                           time.Time
	}
}

type endpoint struct {
	ID, Name, URL, Tenant, Secret string
	ObjectName                    string
	Events                        []string
	Active                        bool
	FailureCount                  int
	DisabledAt                    *time.Time
}

func (a *account) post(body string, headers ...string) event {
	GinkgoHelper()
	return open[event](a.call("POST", "/events", body, headers...), 202).Data
}

func (a *account) publish(field, payload string) event {
	GinkgoHelper()
	return a.post(fmt.Sprintf(`{"field":%q,"payload":%s}`, field, payload))
}

// publishMany publishes the payloads 0 to n-1 in one batch.
func (a *account) publishMany(field string, n int) []event {
	GinkgoHelper()
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(`{"field":%q,"payload":%d}`, field, i)
	}
	return open[[]event](a.call("POST", "/events/batch", `{"events":[`+strings.Join(items, ",")+`]}`), 202).Data
}

func (a *account) delivery(id string) delivery { return get[delivery](a, deliveriesPath+"/"+id) }

func (a *account) deliveries(query string) []delivery {
	GinkgoHelper()
	return get[[]delivery](a, deliveriesPath+"?limit=1000&"+query)
}

func (a *account) finished(id string) delivery {
	GinkgoHelper()
	Eventually(a.delivery).WithArguments(id).ShouldNot(HaveField("Status", "pending"))
	return a.delivery(id)
}

// deliver publishes to the one endpoint that matches, and returns the finished delivery.
func (a *account) deliver(field, payload string) delivery {
	GinkgoHelper()
	ids := a.publish(field, payload).DeliveryIDs
	Expect(ids).To(HaveLen(1))
	return a.finished(ids[0])
}

func (a *account) drain() {
	GinkgoHelper()
	Eventually(a.deliveries).WithArguments("status=pending").Should(BeEmpty())
}

func (a *account) redeliver(id string) delivery {
	GinkgoHelper()
	return open[delivery](a.call("POST", deliveriesPath+"/"+id+"/redeliver", ""), 201).Data
}

const noRetries = "retry: {intervals: []}"

// endpoint applies an endpoint whose spec has more lines of YAML, waits until the operator and every
// replica have seen it, and returns its id.
func (a *account) endpoint(name, url string, spec ...string) string {
	GinkgoHelper()
	obj := &entregav1.WebhookEndpoint{ObjectMeta: metav1.ObjectMeta{Namespace: a.Namespace, Name: name}}
	Expect(yaml.UnmarshalStrict([]byte(strings.Join(append(spec, "url: "+url), "\n")), &obj.Spec)).To(Succeed())
	Expect(sys.Client.Create(ctx, obj)).To(Succeed())
	return a.settle(name).Status.ID
}

// patch merges YAML into an endpoint's spec.
func (a *account) patch(name, spec string) {
	GinkgoHelper()
	patch := fmt.Appendf(nil, `{"spec":%s}`, must(yaml.YAMLToJSON([]byte(spec))))
	Expect(sys.Client.Patch(ctx, a.object(name), client.RawPatch("application/merge-patch+json", patch))).To(Succeed())
	a.settle(name)
}

// settle names the endpoint anew, and waits for every replica to show that name: each has then
// seen all earlier changes too.
func (a *account) settle(name string) *entregav1.WebhookEndpoint {
	GinkgoHelper()
	Eventually(a.object).WithArguments(name).Should(Satisfy(func(obj *entregav1.WebhookEndpoint) bool {
		return obj.Status.ObservedGeneration == obj.Generation
	}))
	obj, mark := a.object(name), fmt.Sprint(name, "-", turn.Add(1))
	Expect(sys.Client.Patch(ctx, obj, client.RawPatch("application/merge-patch+json", []byte(`{"spec":{"displayName":"`+mark+`"}}`)))).To(Succeed())
	for _, url := range urls {
		Eventually(request).WithArguments("GET", url+"/webhook-endpoints/"+obj.Status.ID, "", "Authorization", "Bearer "+a.Key).
			Should(HaveField("Body", ContainSubstring(mark)))
	}
	return obj
}

func (a *account) object(name string) *entregav1.WebhookEndpoint {
	GinkgoHelper()
	obj := &entregav1.WebhookEndpoint{}
	Expect(sys.Client.Get(ctx, client.ObjectKey{Namespace: a.Namespace, Name: name}, obj)).To(Succeed())
	return obj
}

func (a *account) status(name string) entregav1.WebhookEndpointStatus { return a.object(name).Status }

func haveCondition(kind, status, words string) types.GomegaMatcher {
	return HaveField("Conditions", ContainElement(And(
		HaveField("Type", kind), HaveField("Status", BeEquivalentTo(status)), HaveField("Message", ContainSubstring(words)))))
}

// secret creates or replaces a Secret with the given entrega.dev/use.
func (a *account) secret(name, use string, entries map[string]string) {
	GinkgoHelper()
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: a.Namespace, Name: name, Labels: map[string]string{"entrega.dev/use": use}},
		StringData: entries,
	}
	if sys.Client.Update(ctx, secret) != nil {
		Expect(sys.Client.Create(ctx, secret)).To(Succeed())
	}
}

func (a *account) signingSecret(name string) string {
	GinkgoHelper()
	var secret corev1.Secret
	Expect(sys.Client.Get(ctx, client.ObjectKey{Namespace: a.Namespace, Name: a.status(name).SigningSecretName}, &secret)).To(Succeed())
	return string(secret.Data["secret"])
}

// tryKubectl runs the real kubectl in the account's namespace.
func (a *account) tryKubectl(input string, args ...string) (string, error) {
	cmd := testenv.KubectlCommand(ctx, sys.Kubeconfig, append([]string{"-n", a.Namespace}, args...)...)
	cmd.Stdin = strings.NewReader(input)
	return testenv.Output(cmd)
}

func (a *account) kubectl(args ...string) string {
	GinkgoHelper()
	return must(a.tryKubectl("", args...))
}

func ids[T any](items []T, id func(T) string) (list []string) {
	for _, item := range items {
		list = append(list, id(item))
	}
	return list
}

func eventID(e event) string       { return e.ID }
func deliveryID(d delivery) string { return d.ID }
