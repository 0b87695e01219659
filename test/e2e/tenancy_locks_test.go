package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = It("keeps a tenant from changing a locked setting, and nothing else", Label("tenancy"), onHarness, func() {
	acme := shop.token("acme", "").bearer()
	path := endpointsPath + "/" + open[endpoint](shop.call("POST", endpointsPath,
		`{"tenant":"acme","url":"`+unusedURL+`","filter":"payload.eu","locked":["filter","signatures"]}`), 201).Data.ID
	Expect(acme.call("GET", path, "").Body).To(ContainSubstring(`"locked":["filter","signatures"]`))

	for _, patch := range []string{`{"filter":"true"}`, `{"filter":null}`, `{"signatures":[]}`} {
		Expect(acme.call("PATCH", path, patch)).To(beRefusal(403, "is locked"), patch)
	}
	for _, patch := range []string{`{"locked":null}`, `{"locked":["signatures"],"filter":null}`} {
		Expect(acme.call("PATCH", path, patch)).To(beRefusal(403, "locked: only the provider"), patch)
	}
	Expect(acme.call("POST", endpointsPath, `{"url":"`+unusedURL+`","locked":["filter"]}`)).To(beRefusal(403, "locked"))
	Expect(acme.call("PATCH", path, `{"filter":"payload.eu","locked":["filter","signatures"],"transform":{"preset":"standard"}}`).Status).To(Equal(200))

	Expect(shop.call("PATCH", path, `{"locked":["url"]}`)).To(beRefusal(422, "locked[0]", "transform"))
	Expect(shop.call("PATCH", path, `{"filter":"payload.us"}`).Status).To(Equal(200))
	Expect(shop.call("PATCH", path, `{"locked":null}`).Body).To(ContainSubstring(`"locked":[]`))
	Expect(acme.call("PATCH", path, `{"filter":null}`).Status).To(Equal(200))
	Expect(shop.call("GET", "/audit", "").Body).To(ContainSubstring(`"locked":{"from":["filter","signatures"],"to":null}`))
})
