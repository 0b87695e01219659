package maintenance_test

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/erasure"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// onSmallVolume returns a spec that runs body with a file system of 48 MiB. Mounting one needs no rights in
// a user namespace, which only a new process can enter, so the spec runs itself again in one.
func onSmallVolume(body func(dir string)) func() {
	return func() {
		if volumeDir != "" {
			Expect(syscall.Mount("tmpfs", volumeDir, "tmpfs", 0, "size=48m")).To(Succeed())
			body(volumeDir)
			return
		}
		self, err := os.Executable()
		Expect(err).NotTo(HaveOccurred())
		spec := exec.CommandContext(ctx, self, "-ginkgo.no-color", "-ginkgo.focus="+regexp.QuoteMeta(CurrentSpecReport().FullText())+"$")
		spec.Env = append(os.Environ(), volumeVariable+"="+GinkgoT().TempDir())
		spec.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
		output, err := spec.CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), "the spec failed, or this machine allows no user namespaces:\n%s", output)
		Expect(string(output)).To(ContainSubstring("Ran 1 of"))
	}
}

var _ = Describe("A SQLite store on a full volume", func() {
	publish := func(d *dispatcher, tenant string) error {
		events := make([]webhook.Publication, 20)
		for i := range events {
			events[i] = webhook.Publication{Field: "e", Tenant: tenant, IdempotencyKey: rand.Text(), Payload: make([]byte, 20_000)}
			_, _ = rand.Read(events[i].Payload)
		}
		_, err := d.Publisher.Publish(ctx, "shop", events)
		return err
	}
	// fill publishes, mostly for acme, until that has failed many times in a row. It returns how many events globex has.
	fill := func(d *dispatcher) (others int) {
		for i, failures := 0, 0; failures < 20; i++ {
			tenant := []string{"globex", "acme", "acme", "acme"}[i%4]
			if err := publish(d, tenant); err != nil {
				Expect(webhook.KindOf(err)).To(Equal(webhook.Unavailable))
				failures++
				time.Sleep(10 * time.Millisecond)
			} else if failures = 0; tenant == "globex" {
				others += 20
			}
		}
		return others
	}
	// takeTheRest fills the volume to its last byte, as another program might.
	takeTheRest := func(dir string) {
		Expect(os.WriteFile(filepath.Join(dir, "other"), make([]byte, 48<<20), 0o600)).To(MatchError(syscall.ENOSPC))
	}
	eraseAcme := func(d *dispatcher) {
		GinkgoHelper()
		acme := webhook.Scope{Namespace: "shop", Tenant: "acme"}
		Eventually(d.Eraser.BeginErasure).WithArguments(ctx, acme).Should(Succeed())
		e, err := d.Eraser.Erasure(ctx, erasure.Key{Scope: acme})
		Expect(err).NotTo(HaveOccurred())
		Eventually(d.Eraser.RunErasure).WithArguments(ctx, &e).Should(Succeed())
		Eventually(d.Eraser.FinishErasure).WithArguments(ctx, &e).Should(Succeed())
	}

	It("frees space by an erasure, and takes events again", onSmallVolume(func(dir string) {
		d := startDispatcher(filepath.Join(dir, "entrega.db"), newMachine())
		others := fill(d)
		eraseAcme(d)
		Expect(d.events()).To(HaveLen(others))
		Eventually(publish).WithArguments(d, "globex").Should(Succeed())
	}))

	It("frees space by a shorter retention after a restart", onSmallVolume(func(dir string) {
		path, m := filepath.Join(dir, "entrega.db"), newMachine()
		d := startDispatcher(path, m)
		fill(d)
		d.stop()
		m.pass(2 * time.Hour)
		d = startDispatcher(path, m)
		m.pass(time.Hour + time.Second)
		Expect(d.retain(time.Hour)).To(Succeed())
		Expect(d.events()).To(BeEmpty())
		Eventually(publish).WithArguments(d, "globex").Should(Succeed())
	}))

	It("starts and erases when another program has taken the last byte", onSmallVolume(func(dir string) {
		path, m := filepath.Join(dir, "entrega.db"), newMachine()
		d := startDispatcher(path, m)
		for range 40 {
			Eventually(publish).WithArguments(d, "acme").Should(Succeed())
		}
		d.stop()
		takeTheRest(dir)
		d = startDispatcher(path, m)
		Expect(publish(d, "globex")).To(MatchError(ContainSubstring("volume is full")))
		Expect(d.Space(ctx)).To(HaveField("Room", BeZero()))
		eraseAcme(d)
		Eventually(publish).WithArguments(d, "globex").Should(Succeed())
	}))
})
