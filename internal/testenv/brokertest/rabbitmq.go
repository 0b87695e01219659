package brokertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/entrega-dev/entrega/internal/testenv/proc"
	"github.com/entrega-dev/entrega/internal/testenv/programs"
)

type rabbitMQ struct {
	*Server
	// epmd is Erlang's name server, which the broker would otherwise leave running.
	epmd, broker *proc.Process
}

func (r *rabbitMQ) start(ctx context.Context) error {
	if r.broker == nil {
		if err := r.prepare(); err != nil {
			return err
		}
	}
	return r.broker.Start(ctx)
}

func (r *rabbitMQ) prepare() error {
	server, serverErr := programs.RabbitMQ("rabbitmq-server")
	epmd, epmdErr := programs.RabbitMQ("epmd")
	ports, portsErr := freePorts(2)
	config := fmt.Sprintf("listeners.tcp.1 = %s\ndefault_user = %s\ndefault_pass = %s\nhandshake_timeout = 60000\n"+
		"distribution.listener.interface = 127.0.0.1\n"+
		// Hosted servers allow few channels.
		"channel_max = 8\n", r.Address, r.Login.Name, r.Login.Secret)
	in := func(name string) string { return filepath.Join(r.dir, name) }
	err := errors.Join(serverErr, epmdErr, portsErr, os.WriteFile(in("rabbitmq.conf"), []byte(config), 0o600), os.WriteFile(in("plugins"), []byte("[].\n"), 0o600))
	if err != nil {
		return err
	}
	r.epmd = &proc.Process{Name: "epmd", Path: epmd, Args: []string{"-port", ports[0], "-address", "127.0.0.1"}, LogFile: in("epmd.log"), StopSignal: syscall.SIGKILL}
	r.broker = &proc.Process{
		Name: "rabbitmq", Path: server, Dir: r.dir, LogFile: in("rabbitmq.log"), OrphanSignal: syscall.SIGTERM,
		Env: []string{
			"HOME=" + r.dir, "PATH=" + filepath.Dir(server) + ":" + os.Getenv("PATH"), "LANG=C.UTF-8", "ERL_EPMD_PORT=" + ports[0], "RABBITMQ_DIST_PORT=" + ports[1],
			"RABBITMQ_NODENAME=entrega@localhost", "RABBITMQ_CONFIG_FILE=" + in("rabbitmq.conf"), "RABBITMQ_CONF_ENV_FILE=" + in("none"),
			"RABBITMQ_ENABLED_PLUGINS_FILE=" + in("plugins"), "RABBITMQ_MNESIA_BASE=" + in("data"), "RABBITMQ_LOG_BASE=" + r.dir, "RABBITMQ_LOGS=-",
			// One scheduler that does not spin leaves the cores to the tests.
			"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false",
		},
		Ready: func(context.Context) error { return r.with(func(*amqp091.Channel) error { return nil }) },
	}
	return r.epmd.Launch()
}

func (r *rabbitMQ) stop() error {
	if r.broker == nil {
		return nil
	}
	return r.broker.Stop()
}

func (r *rabbitMQ) close() error {
	if r.epmd != nil {
		defer r.epmd.Kill()
	}
	return r.stop()
}

func (r *rabbitMQ) with(use func(*amqp091.Channel) error) error {
	conn, err := amqp091.Dial("amqp://" + r.Login.Name + ":" + r.Login.Secret + "@" + r.Address)
	if err != nil {
		return err
	}
	defer conn.Close()
	channel, err := conn.Channel()
	if err != nil {
		return err
	}
	return use(channel)
}

// UnroutedField is the one field that an exchange routes to no queue, since the binding takes those with a dot.
const UnroutedField = "unrouted"

// create makes a stream or a quorum queue if the name ends with .stream or .quorum.
func (r *rabbitMQ) create(_ context.Context, name string) error {
	_, queueType, _ := strings.Cut(name, ".")
	return r.with(func(c *amqp091.Channel) error {
		_, err := c.QueueDeclare(name, true, false, false, false, amqp091.Table{"x-queue-type": cmp.Or(queueType, "classic")})
		return errors.Join(err, c.ExchangeDeclare(name, "topic", true, false, false, false, nil), c.QueueBind(name, "*.*.#", name, false, nil))
	})
}

func (r *rabbitMQ) put(_ context.Context, queue string, messages []Message) error {
	return r.with(func(c *amqp091.Channel) error {
		if err := c.Confirm(false); err != nil {
			return err
		}
		for _, m := range messages {
			headers := amqp091.Table{}
			for name, value := range m.Headers {
				headers[name] = value
			}
			confirmation, err := c.PublishWithDeferredConfirm("", queue, false, false,
				amqp091.Publishing{DeliveryMode: amqp091.Persistent, MessageId: m.ID, Headers: headers, Body: []byte(m.Body)})
			if err != nil || !confirmation.Wait() {
				return errors.Join(errors.New("the message was not confirmed"), err)
			}
		}
		return nil
	})
}

func (r *rabbitMQ) take(_ context.Context, queue string) (messages []Message, err error) {
	err = r.with(func(c *amqp091.Channel) error {
		for {
			d, found, err := c.Get(queue, true)
			if err != nil || !found {
				return err
			}
			m := Message{ID: d.MessageId, Key: d.RoutingKey, Body: string(d.Body), Headers: map[string]string{"delivery-mode": fmt.Sprint(d.DeliveryMode)}}
			for name, value := range d.Headers {
				m.Headers[name] = fmt.Sprint(value)
			}
			messages = append(messages, m)
		}
	})
	return messages, err
}
