// Package proc runs child processes that keep their output in a file and do not outlive their parent.
package proc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	// RabbitMQ can take minutes on a busy machine. A program that exits is noticed at once.
	readyTimeout = 6 * time.Minute
	stopTimeout  = time.Minute
	tailLines    = 30
)

// Process is a program that can be started and stopped any number of times. Its exported fields
// may change only while it is not running.
type Process struct {
	Name string
	Path string
	Args []string
	// Env is added to the parent's environment.
	Env []string
	Dir string
	// LogFile collects the output of every run.
	LogFile string
	// Ready, if set, is polled by Start until it returns nil.
	Ready func(context.Context) error
	// StopSignal asks for a clean exit. The default is SIGTERM.
	StopSignal syscall.Signal
	// OrphanSignal is sent, on Linux, when the parent dies. The default is SIGKILL.
	OrphanSignal syscall.Signal
	// Credential, if set, is the user to run as.
	Credential *syscall.Credential

	mu   sync.Mutex
	last *run
}

type run struct {
	process *os.Process
	done    chan struct{}
	err     error // valid once done is closed
	// logStart is where this run's output begins in the log.
	logStart int64
}

// Start launches the process and waits until it is ready. One that does not get ready is killed.
func (p *Process) Start(ctx context.Context) error {
	if err := p.Launch(); err != nil {
		return err
	}
	if err := p.WaitReady(ctx); err != nil {
		p.Kill()
		return err
	}
	return nil
}

// Launch starts the process without waiting for it to get ready.
func (p *Process) Launch() error {
	if p.Running() {
		return fmt.Errorf("%s is already running", p.Name)
	}
	log, err := os.OpenFile(p.LogFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	logStart, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}

	cmd := exec.Command(p.Path, p.Args...)
	cmd.Env = append(os.Environ(), p.Env...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = p.Dir, log, log
	// In a group of its own the child misses the terminal's Ctrl-C, so the parent picks the order of stopping.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: p.Credential}
	signalOrphan(cmd.SysProcAttr, cmp.Or(p.OrphanSignal, syscall.SIGKILL))

	r := &run{done: make(chan struct{}), logStart: logStart}
	started := make(chan error)
	go func() {
		// Linux sends the orphan signal when the starting thread ends, so that thread is held for the whole run.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			r.err = cmd.Wait()
			close(r.done)
		}
	}()
	if err := <-started; err != nil {
		return fmt.Errorf("start %s: %w", p.Name, err)
	}
	r.process = cmd.Process
	p.mu.Lock()
	defer p.mu.Unlock()
	p.last = r
	return nil
}

// WaitReady polls Ready until it passes. The error carries the end of the log.
func (p *Process) WaitReady(ctx context.Context) error {
	if p.Ready == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	for {
		err := p.Ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.Done():
			return fmt.Errorf("%s exited before it was ready: %w\n%s", p.Name, cmp.Or(p.Wait(), err), p.Tail())
		case <-ctx.Done():
			return fmt.Errorf("%s is not ready: %w\n%s", p.Name, errors.Join(ctx.Err(), err), p.Tail())
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// Signal sends a signal, such as SIGSTOP, and does not wait for its effect.
func (p *Process) Signal(signal syscall.Signal) error {
	if !p.Running() {
		return fmt.Errorf("%s is not running", p.Name)
	}
	return p.current().process.Signal(signal)
}

// Kill sends SIGKILL and waits for the exit. It does nothing if the process is not running.
func (p *Process) Kill() {
	_ = p.Signal(syscall.SIGKILL) // fails only if the process has gone already
	<-p.Done()
}

// Stop asks for a clean exit, and reports an exit that is slow or not clean. It does nothing if
// the process is not running.
func (p *Process) Stop() error {
	signal := cmp.Or(p.StopSignal, syscall.SIGTERM)
	if !p.Running() {
		return nil
	}
	// These fail only if the process has gone already. A frozen one must be resumed to act on the signal.
	_ = p.Signal(signal)
	_ = p.Signal(syscall.SIGCONT)
	select {
	case <-p.Done():
	case <-time.After(stopTimeout):
		p.Kill()
		return fmt.Errorf("%s was killed after it ignored %q for %s\n%s", p.Name, signal, stopTimeout, p.Tail())
	}
	err := p.Wait()
	if exit, ok := errors.AsType[*exec.ExitError](err); err == nil || ok && exit.Sys().(syscall.WaitStatus).Signal() == signal {
		return nil
	}
	return fmt.Errorf("%s did not stop cleanly: %w\n%s", p.Name, err, p.Tail())
}

// Restart is Stop followed by Start.
func (p *Process) Restart(ctx context.Context) error {
	if err := p.Stop(); err != nil {
		return err
	}
	return p.Start(ctx)
}

// Done is closed when the latest run has ended, or if there has been none.
func (p *Process) Done() <-chan struct{} { return p.current().done }

// Wait waits for the latest run to end, and returns an error unless its exit code was 0.
func (p *Process) Wait() error {
	r := p.current()
	<-r.done
	return r.err
}

// Running reports whether the process has started and not yet exited.
func (p *Process) Running() bool {
	select {
	case <-p.Done():
		return false
	default:
		return true
	}
}

// PID is the process id of the latest run, or 0 if there has been none.
func (p *Process) PID() int {
	if r := p.current(); r.process != nil {
		return r.process.Pid
	}
	return 0
}

// Logs returns the output of every run so far.
func (p *Process) Logs() string {
	text, err := os.ReadFile(p.LogFile)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// LatestLogs returns the output of the latest run alone. Whoever judges that run must not read an earlier one's.
func (p *Process) LatestLogs() string {
	start := p.current().logStart
	logs := p.Logs()
	return logs[min(start, int64(len(logs))):]
}

// Tail returns the last lines of Logs.
func (p *Process) Tail() string { return Tail(p.Logs()) }

// Tail returns as much of the end of a log as belongs in an error.
func Tail(log string) string {
	lines := strings.Split(strings.TrimSpace(log), "\n")
	return strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
}

func (p *Process) current() *run {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.last == nil {
		p.last = &run{done: make(chan struct{})}
		close(p.last.done)
	}
	return p.last
}
