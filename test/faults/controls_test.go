package faults_test

import (
	"net/http"
	"slices"
	"time"

	. "github.com/onsi/gomega"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

// The controls share one death, because each takeover costs a lease's length.
var _ = define("a replica's death with order, rate, concurrency and recovery intact", func(t *trial) {
	const perSecond = 30
	ordered := t.addEndpoint("ordered", mostly, func(spec *entregav1.WebhookEndpointSpec) { spec.Ordered = true })
	limited := t.addEndpoint("limited", always, concurrency(2), func(spec *entregav1.WebhookEndpointSpec) {
		spec.RateLimit = &entregav1.RateLimit{PerSecond: perSecond}
	})
	narrow := t.addEndpoint("narrow", never, concurrency(3))
	t.load.publish(60)

	recovery := &recovery{trial: newTrial(t.installation, t.random)}
	defer recovery.close()
	recovery.failEverything()
	receivers := append([]*receiver{recovery.receiver}, t.receivers...)
	recovery.raceToRecover(recoveredEvents)
	victim, _ := t.corner(func() {
		t.load.publish(20)
		recovery.pause(false)
	}, receivers...)

	t.load.start(gentle)
	t.load.advance(10 + t.random.IntN(20))
	t.kill(victim)
	recovery.interruptions++
	end := time.Now()
	release(receivers...)
	recovery.raceToRecover(0)
	t.load.advance(20)
	t.load.halt()
	awaitTakeover(end, receivers...)
	startAgain(victim)

	committed := t.audit()
	Expect(eventsInTurn(ordered)).To(Equal(committed), "no delivery should overtake an earlier one")
	recovery.audit()
	Expect(len(recovery.receiver.arrivals()) - recovery.receiver.repeats()).To(Equal(2 * recoveredEvents))
	recovery.deleteEndpoints()
	Expect(narrow.mostAtOnce()).To(Equal(narrow.slots()))
	Expect(ordered.mostAtOnce()).To(Equal(1))
	// A busy machine can move a start into the next second, but only one that already has a slot.
	Expect(startsBySecond(limited)).To(HaveEach(BeNumerically("<=", perSecond+1+limited.slots())))
	for _, replica := range t.Dispatchers {
		status, _, err := t.rest.try(t.ctx, replica, publication(1, `"other content"`))
		Expect(status, err).To(Equal(http.StatusConflict))
	}
}, postgres)

// eventsInTurn lists the events as they arrived, with one entry for a run of requests for the same one.
func eventsInTurn(r *receiver) []string {
	var ids []string
	for _, a := range r.arrivals() {
		ids = append(ids, a.eventID)
	}
	return slices.Compact(ids)
}

func startsBySecond(r *receiver) map[string]int {
	starts := map[string]int{}
	for _, a := range r.arrivals() {
		starts[a.second]++
	}
	return starts
}
