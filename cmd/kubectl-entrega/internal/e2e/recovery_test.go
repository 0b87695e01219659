package e2e_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/internal/testenv/system"
)

var _ = Describe("After an outage", Label("history"), func() {
	publishMany := func(n int) {
		GinkgoHelper()
		batch := fmt.Sprintf(`{"events": [%s]}`, strings.Repeat(`,{"field": "a", "payload": 1}`, n)[1:])
		Expect(rest(must(sys.NewKey(ctx, namespace, system.KeyOptions{})), http.MethodPost, "/events/batch", batch)).To(Equal(http.StatusAccepted))
	}
	// waitingRetries returns the ids of the deliveries that have failed an attempt and wait for the next.
	waitingRetries := func() []string {
		return strings.Fields(must(admin.kubectl("get", "deliveries", "--field-selector", "status.phase=Pending",
			"-o", "jsonpath={.items[?(@.status.attempt>0)].metadata.name}")))
	}

	It("says that 99 were missed, the 30 from before a lone success among them, and that all arrive", func() {
		crm := newEndpoint("crm", retryAfter(6*time.Hour)).answer(http.StatusServiceUnavailable, "")
		publishMany(30)
		Eventually(waitingRetries).Should(HaveLen(30))
		crm.answer(http.StatusOK, "")
		deliver("41")
		crm.answer(http.StatusServiceUnavailable, "")
		publishMany(50)
		crm.awaitDisabled()
		publishMany(19)
		Eventually(status("crm")).Should(say("Missed 99 events"))

		crm.answer(http.StatusOK, "")
		admin.succeeds("reactivate", "crm")
		Expect(admin.succeeds("recover", "crm", "--wait", "--timeout", "1m")).To(say("Queued 99 events", "99 arrived, 0 failed"))
		Expect(status("crm")()).NotTo(say("Missed"))
	})

	It("fails when the copies do, and shows an earlier outage until it is dismissed", func() {
		crm := newEndpoint("crm").answer(http.StatusInternalServerError, "")
		deliver("0")
		crm.answer(http.StatusOK, "")
		deliver("1")
		crm.answer(http.StatusInternalServerError, "")
		for i := range 5 {
			deliver(strconv.Itoa(2 + i))
		}
		failed := admin.run("recover", "crm", "--wait", "--timeout", "1m")
		Expect(failed.code).To(Equal(1))
		Expect(failed.stdout).To(say("Queued 5 events", "0 arrived, 5 failed"))
		Expect(failed.stderr).To(say("only 0 of 5 events arrived"))

		crm.answer(http.StatusOK, "")
		done := decode[struct {
			Outcome historyv1.RecoveryReportStatus
		}](admin.succeeds("recover", "crm", "--wait", "--timeout", "1m", "-o", "json"))
		Expect(done.Outcome).To(Equal(historyv1.RecoveryReportStatus{Created: 5, Succeeded: 5}))
		Eventually(status("crm")).Should(say("Missed 1 event", `kubectl entrega recover crm --since \S+`, "kubectl entrega dismiss crm"))
		Expect(admin.succeeds("dismiss", "crm")).To(say("Dismissed"))
		Expect(status("crm")()).To(And(Not(say("Missed")), say("Nothing to do")))
		Expect(admin.succeeds("recover", "crm", "--since", "1h", "--include-succeeded", "--wait", "--timeout", "1m")).To(say("7 arrived"))
	})

	It("says that 60 wait for a retry, and lets an editor but no viewer cancel them or send them now", func() {
		crm := newEndpoint("crm", retryAfter(6*time.Hour), disableAfter(0)).answer(http.StatusInternalServerError, "")
		publishMany(60)
		Eventually(waitingRetries).Should(HaveLen(60))
		ids, viewer := waitingRetries(), userWith("view")
		for _, args := range [][]string{{"recover", "crm"}, {"recover", "crm", "--since", "1h"}} {
			Expect(admin.succeeds(args...)).To(And(say("60 deliveries were waiting", "kubectl entrega retry crm"), Not(say("Nothing to recover"))))
		}
		for _, command := range []string{"retry", "cancel"} {
			Expect(viewer.fails(command, ids[0])).To(say("permission denied", `the role "edit"`))
		}

		editor := userWith("edit")
		// The user is the same, and the new role takes a moment to count.
		Eventually(func() string { return editor.run("cancel", ids[0]).stdout }).Should(say("Cancelled " + ids[0]))
		Expect(editor.fails("retry", ids[0])).To(say("not pending"))
		Expect(editor.run("retry", ids[1]).code).To(Equal(1))
		crm.answer(http.StatusOK, "")
		Expect(editor.succeeds("retry", ids[2])).To(say("HTTP 200 .* on attempt 2"))
		Expect(editor.succeeds("retry", "crm")).To(say("Made 57 retries for crm due now"))
		Eventually(status("crm")).Should(say("Backlog none"))
		Expect(crm.received()).To(HaveLen(60 + 59))
	})
})
