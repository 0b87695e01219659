package brokertest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/testenv/proc"
	"github.com/entrega-dev/entrega/internal/testenv/programs"
)

const motoAccount = "123456789012"

type moto struct {
	*Server
	process *proc.Process
}

// start makes a user with its first three requests. From then on moto checks every signature.
func (m *moto) start(ctx context.Context) error {
	path, err := programs.Moto()
	if err != nil {
		return err
	}
	m.process = &proc.Process{
		Name: "moto", Path: path, Args: []string{"-H", "127.0.0.1", "-p", portOf(m.Address)}, LogFile: filepath.Join(m.dir, "moto.log"), StopSignal: syscall.SIGKILL,
		Env: []string{"INITIAL_NO_AUTH_ACTION_COUNT=3", "AWS_EC2_METADATA_DISABLED=true"}, Ready: proc.HTTPReady("http://" + m.Address + "/moto-api/"),
	}
	if err := m.process.Start(ctx); err != nil {
		return err
	}
	m.Login, err = m.NewAWSUser(ctx, "*")
	return err
}

// NewAWSUser returns the access key of a new user of the SQS emulator, who has only these rights, such as sqs:SendMessage.
func (s *Server) NewAWSUser(ctx context.Context, rights ...string) (endpoint.Login, error) {
	policy := `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Resource":"*","Action":["` + strings.Join(rights, `","`) + `"]}]}`
	user := "Version=2010-05-08&UserName=" + rand.Text()
	var key struct {
		ID     string `xml:"CreateAccessKeyResult>AccessKey>AccessKeyId"`
		Secret string `xml:"CreateAccessKeyResult>AccessKey>SecretAccessKey"`
	}
	for _, action := range []string{"CreateUser", "PutUserPolicy&PolicyName=rights&PolicyDocument=" + url.QueryEscape(policy), "CreateAccessKey"} {
		if err := s.query(ctx, "iam", user+"&Action="+action, &key); err != nil {
			return endpoint.Login{}, err
		}
	}
	return endpoint.Login{Name: key.ID, Secret: key.Secret}, nil
}

// query makes one request of AWS's query protocol, and decodes its XML reply.
func (s *Server) query(ctx context.Context, service, form string, reply any) error {
	_, body, err := s.signed(ctx, service, http.MethodPost, "/", http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}, form)
	if err != nil {
		return err
	}
	return xml.Unmarshal(body, reply)
}

// PutThroughSNS publishes a message to an SNS topic that an SQS queue subscribes to, without raw delivery.
func (q *Queue) PutThroughSNS(ctx context.Context, subject string, m Message) error {
	const arnSuffix = ":" + region + ":" + motoAccount + ":"
	topic := "arn:aws:sns" + arnSuffix + q.Name
	publish := url.Values{"Action": {"Publish"}, "TopicArn": {topic}, "Subject": {subject}, "Message": {m.Body}}
	for i, name := range slices.Sorted(maps.Keys(m.Headers)) {
		entry := fmt.Sprintf("MessageAttributes.entry.%d.", i+1)
		publish.Set(entry+"Name", name)
		publish.Set(entry+"Value.DataType", "String")
		publish.Set(entry+"Value.StringValue", m.Headers[name])
	}
	for _, form := range []url.Values{
		{"Action": {"CreateTopic"}, "Name": {q.Name}},
		{"Action": {"Subscribe"}, "TopicArn": {topic}, "Protocol": {"sqs"}, "Endpoint": {"arn:aws:sqs" + arnSuffix + q.Name}},
		publish,
	} {
		if err := q.query(ctx, "sns", "Version=2010-03-31&"+form.Encode(), &struct{}{}); err != nil {
			return err
		}
	}
	return nil
}

func (m *moto) stop() error {
	if m.process == nil {
		return nil
	}
	return m.process.Stop()
}

type sqsAttribute struct{ DataType, StringValue string }

// sqsRequest has the keys of every action that is used here.
type sqsRequest struct {
	QueueURL                    string                  `json:"QueueUrl,omitempty"`
	QueueName, MessageBody      string                  `json:",omitempty"`
	Attributes                  map[string]string       `json:",omitempty"`
	MessageAttributes           map[string]sqsAttribute `json:",omitempty"`
	MessageAttributeNames       []string                `json:",omitempty"`
	MessageSystemAttributeNames []string                `json:",omitempty"`
	MaxNumberOfMessages         int                     `json:",omitempty"`
	ReceiptHandle               string                  `json:",omitempty"`
}

func (m *moto) call(ctx context.Context, action, queue string, request sqsRequest) ([]byte, error) {
	if queue != "" {
		request.QueueURL = "http://" + m.Address + "/" + motoAccount + "/" + queue
	}
	body, err := json.Marshal(request)
	if err == nil {
		header := http.Header{"Content-Type": {"application/x-amz-json-1.0"}, "X-Amz-Target": {"AmazonSQS." + action}}
		_, body, err = m.signed(ctx, "sqs", http.MethodPost, "/", header, string(body))
	}
	return body, err
}

func (m *moto) create(ctx context.Context, name string) error {
	attributes := map[string]string{"VisibilityTimeout": "8"}
	if strings.HasSuffix(name, ".fifo") {
		attributes["FifoQueue"] = "true"
	}
	_, err := m.call(ctx, "CreateQueue", "", sqsRequest{QueueName: name, Attributes: attributes})
	return err
}

func (m *moto) put(ctx context.Context, queue string, messages []Message) error {
	for _, message := range messages {
		attributes := map[string]sqsAttribute{}
		for name, value := range message.Headers {
			attributes[name] = sqsAttribute{"String", value}
		}
		if _, err := m.call(ctx, "SendMessage", queue, sqsRequest{MessageBody: message.Body, MessageAttributes: attributes}); err != nil {
			return err
		}
	}
	return nil
}

func (m *moto) take(ctx context.Context, queue string) (messages []Message, err error) {
	for {
		var reply struct {
			Messages []struct {
				Body, ReceiptHandle string
				Attributes          map[string]string
				MessageAttributes   map[string]sqsAttribute
			}
		}
		all := []string{"All"}
		body, err := m.call(ctx, "ReceiveMessage", queue, sqsRequest{MessageAttributeNames: all, MessageSystemAttributeNames: all, MaxNumberOfMessages: 10})
		if err = errors.Join(err, json.Unmarshal(body, &reply)); err != nil || len(reply.Messages) == 0 {
			return messages, err
		}
		for _, received := range reply.Messages {
			message := Message{ID: received.Attributes["MessageDeduplicationId"], Key: received.Attributes["MessageGroupId"], Body: received.Body}
			_, err := m.call(ctx, "DeleteMessage", queue, sqsRequest{ReceiptHandle: received.ReceiptHandle})
			if err = errors.Join(err, json.Unmarshal([]byte(received.MessageAttributes["entrega-headers"].StringValue), &message.Headers)); err != nil {
				return messages, err
			}
			messages = append(messages, message)
		}
	}
}
