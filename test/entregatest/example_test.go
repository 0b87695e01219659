package entregatest_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/test/entregatest"
)

func Example() {
	ctx := context.Background()
	env, err := entregatest.Start(ctx, entregatest.Options{})
	check(err)
	defer func() { check(env.Stop()) }()

	bodies := make(chan []byte, 1)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		bodies <- body
	}))
	defer receiver.Close()

	check(env.CreateEndpoint(ctx, &entregav1.WebhookEndpoint{
		ObjectMeta: metav1.ObjectMeta{Name: "crm"},
		Spec:       entregav1.WebhookEndpointSpec{URL: receiver.URL},
	}))
	// The code under test would publish to env.URL with env.Key.
	check(env.Client.Create(ctx, &historyv1.WebhookEvent{
		ObjectMeta: metav1.ObjectMeta{Namespace: env.Namespace},
		Spec:       historyv1.WebhookEventSpec{Field: "order.created", Payload: `{"id":1}`},
	}))
	fmt.Printf("%s\n", <-bodies)
	// Output: {"id":1}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
