package main

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = DescribeTable("The operator gets the flags on which both programs must agree", func(given, shared []string) {
	opts := (&options{dispatcherArgs: given}).system("")
	Expect(opts.OperatorArgs).To(HaveExactElements(shared))
	Expect(opts.DispatcherArgs).To(ContainElements(given))
},
	Entry(nil, []string{"--allow-http", "--endpoint-defaults=d.yaml"}, []string{"--endpoint-defaults=d.yaml"}),
	Entry(nil, []string{"--endpoint-defaults", "d.yaml", "--retention", "1h"}, []string{"--endpoint-defaults", "d.yaml"}),
	Entry(nil, []string{"--namespaces", "default", "--metrics-bind-address=127.0.0.1:9"}, []string{"--namespaces", "default"}),
	Entry(nil, []string{"--retention=1h", "--endpoint-defaults"}, []string{"--endpoint-defaults"}))
