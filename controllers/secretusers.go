package controllers

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

// secretHandler queues the endpoints that use a Secret. When they are more than the workers can take at once, they
// go last, so that renewing a Secret that thousands share holds up no new endpoint and no disable.
func secretHandler(cache client.Reader) handler.EventHandler {
	enqueue := func(ctx context.Context, secret client.Object, queue requestQueue) {
		users := usersOfSecret(ctx, cache, secret)
		if len(users) > workers {
			enqueueLast(queue, users)
			return
		}
		for _, user := range users {
			queue.Add(user)
		}
	}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, queue requestQueue) { enqueue(ctx, e.Object, queue) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, queue requestQueue) { enqueue(ctx, e.ObjectNew, queue) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, queue requestQueue) { enqueue(ctx, e.Object, queue) },
	}
}

func usersOfSecret(ctx context.Context, cache client.Reader, secret client.Object) []reconcile.Request {
	var users entregav1.WebhookEndpointList
	err := cache.List(ctx, &users, client.InNamespace(secret.GetNamespace()), client.MatchingFields{secretIndex: secret.GetName()}, client.UnsafeDisableDeepCopy)
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot list the endpoints that use a Secret", "secret", client.ObjectKeyFromObject(secret))
		return nil
	}
	requests := make([]reconcile.Request, len(users.Items))
	for i := range users.Items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&users.Items[i])
	}
	return requests
}
