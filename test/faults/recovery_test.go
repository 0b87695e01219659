package faults_test

import (
	"fmt"
	"net/http"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
)

const recoveredEvents = 300

// recovery is a second trial, whose one receiver has failed every event and is now well again.
type recovery struct {
	*trial

	receiver *receiver
}

// failEverything leaves the endpoint paused, so that what is recovered waits to be sent.
func (o *recovery) failEverything() {
	GinkgoHelper()
	var well atomic.Bool
	o.receiver = o.addEndpoint("recovering", func(arrival) bool { return well.Load() }, noRetries)
	o.load.publish(recoveredEvents)
	o.audit()
	well.Store(true)
	o.pause(true)
}

func (o *recovery) pause(paused bool) {
	GinkgoHelper()
	endpoint := o.receiver.endpoint.DeepCopy()
	Expect(o.Client.Patch(o.ctx, endpoint, mergePatch(fmt.Sprintf(`{"spec":{"paused":%t}}`, paused)))).To(Succeed())
	Eventually(o.current).WithArguments(o.receiver).Should(HaveField("Status.ObservedGeneration", endpoint.Generation))
}

// raceToRecover asks each replica for the same recovery at once, and expects so many deliveries between them.
func (o *recovery) raceToRecover(deliveries int) {
	GinkgoHelper()
	type result struct {
		Created int64 `json:"created"`
	}
	request := restRequest{
		method: http.MethodPost, path: "/webhook-endpoints/" + o.receiver.endpoint.Status.ID + "/recover", body: `{"since":"2020-01-01"}`,
	}
	var created atomic.Int64
	var calls errgroup.Group
	for replica := range o.Dispatchers {
		calls.Go(func() error {
			answer, err := callFrom[result](o.ctx, o.rest, replica, request)
			created.Add(answer.Data.Created)
			return err
		})
	}
	Expect(calls.Wait()).To(Succeed())
	Expect(created.Load()).To(BeEquivalentTo(deliveries))
	o.recovered += deliveries
}
