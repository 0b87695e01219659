package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/entrega-dev/entrega/internal/testenv/system"
)

const (
	cgroupRoot = "/sys/fs/cgroup"
	// memoryVariable has a container's memory limit, as the manifests give it.
	memoryVariable = "ENTREGA_MEMORY_LIMIT"
)

// cgroupFiles names what differs between the two versions of cgroups.
type cgroupFiles struct {
	limit, swap, kills string
}

var (
	cgroupV1 = cgroupFiles{limit: "memory.limit_in_bytes", swap: "memory.swappiness", kills: "memory.oom_control"}
	cgroupV2 = cgroupFiles{limit: "memory.max", swap: "memory.swap.max", kills: "memory.events"}
)

// cgroups makes children of the benchmark's own cgroup, in which the kernel enforces a memory limit as it does in a pod.
type cgroups struct {
	own   string
	files cgroupFiles
	undo  *cleanups
}

// openCgroups must precede the start of any other process. It fails if the benchmark may not limit memory.
func openCgroups(undo *cleanups) (*cgroups, error) {
	c := &cgroups{undo: undo}
	if err := c.open(); err != nil {
		return nil, fmt.Errorf("the part customers cannot enforce memory limits: %w\n"+
			"Leave it out with -skip customers. With cgroup v1, run as root. With v2, give the benchmark a cgroup to itself:\n"+
			"  systemd-run --user --scope -p Delegate=yes hack/test-env.sh bin/bench -only customers", err)
	}
	return c, nil
}

func (c *cgroups) open() error {
	memberships, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return err
	}
	var unified string
	for line := range strings.Lines(string(memberships)) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, path, _ := strings.Cut(rest, ":")
		if slices.Contains(strings.Split(controllers, ","), "memory") {
			c.own, c.files = filepath.Join(cgroupRoot, "memory", path), cgroupV1
			_, err := c.newChild("probe")
			return err
		}
		if controllers == "" {
			unified = path
		}
	}
	if unified == "" {
		return errors.New("this kernel has no memory controller")
	}
	c.own, c.files = filepath.Join(cgroupRoot, unified), cgroupV2
	// In version 2 a cgroup whose children have limits may hold no process, so the benchmark moves into a child too.
	self, err := c.newChild("self")
	if err != nil {
		return err
	}
	pid := strconv.Itoa(os.Getpid())
	if err := writeControl(self, "cgroup.procs", pid); err != nil {
		return err
	}
	c.undo.add(func() error { return writeControl(c.own, "cgroup.procs", pid) })
	if err := writeControl(c.own, "cgroup.subtree_control", "+memory"); err != nil {
		return err
	}
	c.undo.add(func() error { return writeControl(c.own, "cgroup.subtree_control", "-memory") })
	return nil
}

func (c *cgroups) newChild(name string) (string, error) {
	dir := filepath.Join(c.own, fmt.Sprintf("entrega-bench-%d-%s", os.Getpid(), name))
	if err := os.Mkdir(dir, 0o755); err != nil {
		return "", err
	}
	c.undo.add(func() error { return os.Remove(dir) })
	return dir, nil
}

// writeControl does not create a file that the kernel lacks.
func writeControl(dir, name, value string) error {
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value)
	return errors.Join(err, file.Close())
}

// container is the cgroup of one program.
type container struct {
	name, dir string
	files     cgroupFiles
	// limit is in bytes. It is empty until limitTo.
	limit string
}

// newContainer is removed after the processes that are started later have ended.
func (c *cgroups) newContainer(name string) (*container, error) {
	dir, err := c.newChild(name)
	return &container{name: name, dir: dir, files: c.files}, err
}

// limitTo sets the memory limit that the program's manifest has, with no swap.
func (c *container) limitTo(program *system.Program) error {
	for _, variable := range program.Env {
		if value, found := strings.CutPrefix(variable, memoryVariable+"="); found {
			c.limit = value
		}
	}
	if c.limit == "" {
		return fmt.Errorf("the %s's manifest has no memory limit", c.name)
	}
	// A kernel without swap has no file for it.
	if err := writeControl(c.dir, c.files.swap, "0"); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return writeControl(c.dir, c.files.limit, c.limit)
}

// launcher is a command that enters the cgroup and then becomes its arguments, so all of their memory is counted.
func (c *container) launcher() []string {
	return []string{"/bin/sh", "-c", `echo $$ >"$0" && exec "$@"`, filepath.Join(c.dir, "cgroup.procs")}
}

// kills counts the processes that the kernel has ended for passing the limit.
func (c *container) kills() (float64, error) {
	text, err := os.ReadFile(filepath.Join(c.dir, c.files.kills))
	if err != nil {
		return 0, err
	}
	return metric(string(text), "oom_kill")
}

// watch calls fail as soon as the kernel ends a process in the container. stop returns the same error.
func (c *container) watch(ctx context.Context, fail func()) (stop func() error) {
	before, err := c.kills()
	watching, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for more := true; more && err == nil; {
			more = pause(watching, 200*time.Millisecond)
			var now float64
			if now, err = c.kills(); now > before {
				err = fmt.Errorf("the kernel killed the %s for passing its limit of %s bytes", c.name, c.limit)
			}
		}
		if err != nil {
			fail()
		}
	}()
	return func() error {
		cancel()
		<-done
		return err
	}
}

// containers enforce the shipped memory limits of both programs.
type containers struct{ dispatcher, operator *container }

func newContainers(undo *cleanups) (*containers, error) {
	groups, err := openCgroups(undo)
	if err != nil {
		return nil, err
	}
	dispatcher, dispatcherErr := groups.newContainer("dispatcher")
	operator, operatorErr := groups.newContainer("operator")
	return &containers{dispatcher, operator}, errors.Join(dispatcherErr, operatorErr)
}

// enforced runs a part with the dispatchers that it starts in their container. It moves the operator into its own for good.
func enforced(run func(context.Context, *rig) error) func(context.Context, *rig) error {
	return func(ctx context.Context, r *rig) error {
		c, operator := r.containers, r.install.sys.Operator
		if c.operator.limit == "" {
			if err := errors.Join(c.dispatcher.limitTo(r.install.first()), c.operator.limitTo(operator), operator.Stop()); err != nil {
				return err
			}
			command := slices.Concat(c.operator.launcher(), []string{operator.Path}, operator.Args)
			operator.Path, operator.Args = command[0], command[1:]
			if err := operator.Start(ctx); err != nil {
				return err
			}
		}
		r.install.launcher = c.dispatcher.launcher()
		defer func() { r.install.launcher = nil }()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stopDispatcher, stopOperator := c.dispatcher.watch(ctx, cancel), c.operator.watch(ctx, cancel)
		err := run(ctx, r)
		if err == nil && !operator.Running() {
			err = fmt.Errorf("the operator has exited\n%s", operator.Tail())
		}
		return errors.Join(stopDispatcher(), stopOperator(), err)
	}
}
