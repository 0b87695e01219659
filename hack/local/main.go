// Command local runs all of Entrega on this machine, with a sample receiver. "make run" starts it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/entrega-dev/entrega/internal/testenv/programs"
	"github.com/entrega-dev/entrega/internal/testenv/system"
)

type options struct {
	once, demo bool
	apiAddress string
	// dispatcherArgs are the arguments after "--".
	dispatcherArgs []string
}

func main() {
	var opts options
	flag.BoolVar(&opts.once, "once", false, "exit after the first verified delivery")
	flag.BoolVar(&opts.demo, "demo", false, "add tenants, event types and live traffic to healthy, slow and failing receivers")
	flag.StringVar(&opts.apiAddress, "api-bind-address", "127.0.0.1:8080", "where the REST API listens")
	flag.Usage = func() {
		fmt.Fprintln(flag.CommandLine.Output(), `Usage: make run ARGS="[FLAG...] [-- DISPATCHER_FLAG...]"`)
		fmt.Fprintln(flag.CommandLine.Output(), "The operator gets --endpoint-defaults and --namespaces too.")
		flag.PrintDefaults()
	}
	flag.Parse()
	opts.dispatcherArgs = flag.Args()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, opts)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func (o *options) system(dir string) system.Options {
	return system.Options{
		Dir: dir, APIAddress: o.apiAddress, OperatorArgs: sharedFlags(o.dispatcherArgs),
		DispatcherArgs: append([]string{"--allow-for-tenants", "--public-url=http://" + o.apiAddress}, o.dispatcherArgs...),
	}
}

// sharedFlags picks the flags on which the operator must agree with the dispatcher, each with its value.
func sharedFlags(args []string) (shared []string) {
	for i, arg := range args {
		switch name, _, hasValue := strings.Cut(arg, "="); {
		case name != "--endpoint-defaults" && name != "--namespaces":
		case hasValue:
			shared = append(shared, arg)
		default:
			shared = append(shared, args[i:min(i+2, len(args))]...)
		}
	}
	return shared
}

func run(ctx context.Context, opts options) (err error) {
	root, err := programs.Root()
	if err != nil {
		return err
	}
	state := filepath.Join(root, ".local")
	lock, err := claim(state)
	if err != nil {
		return err
	}
	defer lock.Close()
	if opts.apiAddress, err = freeAddress(opts.apiAddress); err != nil {
		return fmt.Errorf("%w\nChoose another address: make run ARGS=--api-bind-address=127.0.0.1:8081", err)
	}

	fmt.Println("Starting etcd, kube-apiserver, the operator and the dispatcher...")
	s, err := system.StartPrograms(ctx, opts.system(filepath.Join(state, "run")))
	if err != nil {
		return interrupted(ctx, err)
	}
	receiver, err := startReceiver(s.Client, os.Stdout)
	if err != nil {
		return errors.Join(err, s.Stop())
	}
	defer func() {
		fmt.Println("Stopping...")
		err = errors.Join(err, s.Stop(), receiver.server.Close())
	}()

	t := tour{system: s, receiver: receiver, root: root, state: state}
	if err := t.deliverFirstEvent(ctx); err != nil || opts.once {
		return interrupted(ctx, err)
	}
	if opts.demo {
		fmt.Println("Adding tenants, event types and traffic...")
		if err := t.fillDemo(ctx); err != nil {
			return interrupted(ctx, err)
		}
		go t.keepPublishing(ctx)
	}
	if err := t.printNextSteps(ctx, os.Stdout); err != nil {
		return interrupted(ctx, err)
	}
	select {
	case <-ctx.Done():
		return nil
	case <-s.Operator.Done():
		return fmt.Errorf("the operator exited:\n%s", s.Operator.Tail())
	case <-s.Dispatchers[0].Done():
		return fmt.Errorf("the dispatcher exited:\n%s", s.Dispatchers[0].Tail())
	}
}

// claim takes the state directory for this run. The cluster is new each time, so the last run's
// database and logs go too.
func claim(state string) (*os.File, error) {
	if err := os.MkdirAll(state, 0o700); err != nil {
		return nil, err
	}
	lock, err := os.Create(filepath.Join(state, "lock"))
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		err = fmt.Errorf(`another "make run" is using %s: %w`, state, err)
	} else {
		err = os.RemoveAll(filepath.Join(state, "run"))
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// freeAddress fails early if an address is taken, and turns port 0 into a real port.
func freeAddress(address string) (string, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// interrupted replaces the error of a step that Ctrl-C cut short, whose details would only mislead.
func interrupted(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return errors.New("interrupted")
	}
	return err
}
