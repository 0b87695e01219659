// Package faults_test breaks a running Entrega under load, and then compares what it stored and
// sent with what it had acknowledged. docs/faults.md describes each fault.
package faults_test

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/entrega-dev/entrega/internal/testenv/sidebyside"
)

const (
	// patience bounds every wait. It is long because the suite may share its machine.
	patience = 2 * time.Minute
	// takeover is the promised limit on how long a dead replica's work waits.
	takeover = 30 * time.Second
)

var (
	soak = os.Getenv("ENTREGA_SOAK")
	seed uint64
)

const installationVariable = "ENTREGA_FAULTS_ON"

// ownInstallation is the key of the one installation whose faults this process runs.
var ownInstallation = os.Getenv(installationVariable)

func TestFaults(t *testing.T) {
	if soak == "" && ownInstallation == "" {
		var keys []string
		for _, in := range installations {
			keys = append(keys, in.key)
		}
		sidebyside.Run(t, installationVariable, keys...)
		return
	}
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(patience)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	logf.SetLogger(logr.Discard())
	RunSpecs(t, "Faults")
}

var _ = BeforeSuite(func() {
	usual := "1"
	if soak != "" {
		usual = strconv.FormatInt(GinkgoRandomSeed(), 10)
	}
	var err error
	seed, err = strconv.ParseUint(cmp.Or(os.Getenv("ENTREGA_SEED"), usual), 10, 64)
	Expect(err).NotTo(HaveOccurred(), "ENTREGA_SEED must be a whole number")
	GinkgoWriter.Println("ENTREGA_SEED is", seed)
})

var _ = AfterSuite(func() {
	var errs []error
	for _, in := range installations {
		errs = append(errs, in.stop())
	}
	Expect(errors.Join(errs...)).To(Succeed())
})

// fault is one way of breaking one installation. It must leave every program running.
type fault struct {
	name   string
	on     *installation
	inject func(*trial)
}

var faults []fault

//nolint:unparam // the result lets it be called at the top level, like Describe
func define(name string, inject func(*trial), where ...*installation) bool {
	for _, on := range where {
		faults = append(faults, fault{fmt.Sprintf("%s, on %s", name, on.name), on, inject})
	}
	return true
}

func (f fault) run(random *rand.Rand) {
	f.on.start()
	passed := false
	defer func() {
		if !passed {
			// The fault may still be in force, so the next one gets a new installation.
			GinkgoWriter.Printf("ENTREGA_SEED=%d\n%s", seed, f.on.Logs())
			GinkgoWriter.Println("stopping:", f.on.stop())
		}
	}()
	t := newTrial(f.on, random)
	defer t.close()
	f.inject(t)
	t.deleteEndpoints()
	passed = true
}

// Ginkgo runs this body after every file has defined its faults.
var _ = Describe("Entrega", func() {
	if soak == "" {
		for i, f := range faults {
			if f.on.key == ownInstallation {
				It("survives "+f.name, func() { f.run(rand.New(rand.NewPCG(seed, uint64(i)))) })
			}
		}
		return
	}
	It("survives one fault after another for "+soak, func() {
		duration, err := time.ParseDuration(soak)
		Expect(err).NotTo(HaveOccurred(), "ENTREGA_SOAK must be a duration, such as 10m")
		Expect(duration).To(BeNumerically(">", 0), "ENTREGA_SOAK must be positive")
		choice := rand.New(rand.NewPCG(seed, 0))
		for end := time.Now().Add(duration); time.Now().Before(end); {
			f := faults[choice.IntN(len(faults))]
			By(f.name)
			f.run(rand.New(rand.NewPCG(seed, choice.Uint64())))
		}
	})
})
