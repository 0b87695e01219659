package faults_test

import (
	"encoding/json"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

type usage struct {
	Events, Deliveries, Succeeded, Failed, Attempts, Bytes int
}

func (u *usage) add(other usage) {
	u.Events, u.Deliveries, u.Succeeded = u.Events+other.Events, u.Deliveries+other.Deliveries, u.Succeeded+other.Succeeded
	u.Failed, u.Attempts, u.Bytes = u.Failed+other.Failed, u.Attempts+other.Attempts, u.Bytes+other.Bytes
}

// auditUsage compares the counts with the records, of which none is pending.
func (t *trial) auditUsage(deliveries []delivery) {
	GinkgoHelper()
	events, err := list[struct{ Payload json.RawMessage }](t.ctx, t.rest, feedPath)
	Expect(err).NotTo(HaveOccurred())
	published := usage{Events: len(events)}
	for _, e := range events {
		// A list leaves out the space that payload writes.
		published.Bytes += len(strings.Replace(string(e.Payload), `,"padding"`, `, "padding"`, 1))
	}
	// Each endpoint here is routed every event.
	want := map[string]*usage{"": new(published)}
	for _, r := range t.receivers {
		want["&endpointId="+r.endpoint.Status.ID] = new(published)
	}
	for _, d := range deliveries {
		one := usage{Deliveries: 1, Attempts: d.Attempt, Failed: 1}
		if d.Status == "succeeded" {
			one.Succeeded, one.Failed = 1, 0
		}
		want[""].add(one)
		want["&endpointId="+d.EndpointID].add(one)
	}
	for filter, counts := range want {
		Eventually(func() (sum usage, err error) {
			buckets, err := list[usage](t.ctx, t.rest, "/usage?interval=hour"+filter)
			for _, b := range buckets {
				sum.add(b)
			}
			return sum, err
		}).Should(Equal(*counts), "usage%s should count everything once", filter)
	}
}
