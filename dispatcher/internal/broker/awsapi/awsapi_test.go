package awsapi

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestAWSAPI(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "AWS API")
}

var _ = DescribeTable("A refusal quotes the reply's code and nothing else",
	func(reply, want string) { Expect(refusal(400, []byte(reply))).To(MatchError(want)) },
	Entry("from S3", `<?xml version="1.0" encoding="UTF-8"?>`+"\n<Error><Code>NoSuchBucket</Code><Resource>/secret</Resource></Error>", "status 400, NoSuchBucket"),
	Entry("nested in XML", `<ErrorResponse xmlns="urn:sqs"><Error><Code>AccessDenied</Code></Error></ErrorResponse>`, "status 400, AccessDenied"),
	Entry("in XML that is cut short", `<Error><Code>SlowDown</Code><Mess`, "status 400, SlowDown"),
	Entry("from SQS", `{"__type": "com.amazonaws.sqs#QueueDoesNotExist", "message": "/secret"}`, "status 400, QueueDoesNotExist"),
	Entry("without a namespace", `{"__type":"AWS.SimpleQueueService.NonExistentQueue"}`, "status 400, AWS.SimpleQueueService.NonExistentQueue"),
	Entry("unless it echoes the path", `<Error><Code>/bucket/secret</Code></Error>`, "status 400"),
	Entry("or there is none", `<html><p>Bad request`, "status 400"),
)
