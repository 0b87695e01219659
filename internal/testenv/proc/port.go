package proc

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"sync"
)

// Ports come from below the range that the system gives to outgoing connections, which could
// otherwise take the port of a server that is restarting.
const (
	firstPort = 20000
	portCount = 12000
)

var reservations struct {
	sync.Mutex
	held []net.PacketConn
}

// FreePort returns a loopback TCP port that no other caller, in any process, gets while this
// process lives: holding the UDP port of the same number is the reservation.
func FreePort() (int, error) {
	var last error
	for range 100 {
		port := firstPort + rand.IntN(portCount)
		reservation, err := net.ListenPacket("udp", Address(port))
		if err != nil {
			last = err
			continue
		}
		listener, err := net.Listen("tcp", Address(port))
		if err != nil {
			last = errors.Join(err, reservation.Close())
			continue
		}
		reservations.Lock()
		reservations.held = append(reservations.held, reservation)
		reservations.Unlock()
		return port, listener.Close()
	}
	return 0, fmt.Errorf("find a free port: %w", last)
}

// FreeAddress is FreePort as a host:port.
func FreeAddress() (string, error) {
	port, err := FreePort()
	return Address(port), err
}

// Address is the loopback host:port of a port.
func Address(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

// HTTPReady returns a check, for Process.Ready, that passes when a GET of url answers 200.
func HTTPReady(url string) func(context.Context) error {
	return func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		req.Close = true
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return fmt.Errorf("GET %s: %s", url, resp.Status)
		}
		return nil
	}
}
