package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = It("status lists only as many endpoints as --limit says, the worst first, and counts the rest", func() {
	for _, name := range []string{"a", "b", "y", "z"} {
		newEndpoint(name)
	}
	for _, name := range []string{"y", "z"} {
		must(admin.kubectl("patch", "whe", name, "-n", namespace, "--type=merge", "-p", `{"spec":{"active":false}}`))
	}
	one := admin.run("status", "--limit", "1")
	Expect(one.stdout).To(And(say("y Disabled"), Not(say("z Disabled")), Not(say("Healthy"))))
	Expect(one.stderr).To(say("Left out 3 endpoints, 1 in trouble"))

	names := func(args ...string) []health {
		return decode[struct{ Items []health }](admin.run(append([]string{"status", "-o", "json"}, args...)...).stdout).Items
	}
	Expect(names("--limit", "3")).To(HaveExactElements(HaveField("Name", "y"), HaveField("Name", "z"), HaveField("Name", "a")))
	Expect(names()).To(HaveLen(4))
	Expect(admin.run("status", "--limit", "4").stderr).NotTo(say("Left out"))
	Expect(admin.fails("status", "--limit", "-1")).To(say("--limit must be 0"))
})
