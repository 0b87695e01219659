package monitoring_test

import (
	"github.com/google/cel-go/cel"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	lua "github.com/yuin/gopher-lua"
	"sigs.k8s.io/yaml"
)

// toLua converts decoded JSON.
func toLua(state *lua.LState, value any) lua.LValue {
	table := state.NewTable()
	switch v := value.(type) {
	case string:
		return lua.LString(v)
	case float64:
		return lua.LNumber(v)
	case []any:
		for _, item := range v {
			table.Append(toLua(state, item))
		}
	case map[string]any:
		for key, item := range v {
			table.RawSetString(key, toLua(state, item))
		}
	}
	return table
}

func argoHealth(kind string, obj map[string]any) string {
	state := lua.NewState()
	defer state.Close()
	state.SetGlobal("obj", toLua(state, obj))
	script := load[struct{ Data map[string]string }]("health/argocd.yaml").Data["resource.customizations.health.entrega.dev_"+kind]
	Expect(state.DoString(script)).To(Succeed())
	return state.GetField(state.Get(-1), "status").String()
}

// fluxHealth tries the expressions in Flux's order.
func fluxHealth(obj map[string]any) string {
	rules := load[struct {
		Spec struct{ HealthCheckExprs []map[string]string }
	}]("health/flux.yaml").Spec.HealthCheckExprs[0]
	env := must(cel.NewEnv())
	for _, verdict := range []string{"inProgress", "failed", "current"} {
		ast, issues := env.Parse(rules[verdict])
		Expect(issues.Err()).NotTo(HaveOccurred())
		result, _, err := must(env.Program(ast)).Eval(obj)
		Expect(err).NotTo(HaveOccurred())
		if result.Value() == true {
			return verdict
		}
	}
	return "inProgress"
}

var _ = DescribeTable("The health rules", func(status, argo, flux string) {
	var obj map[string]any
	Expect(yaml.Unmarshal([]byte("metadata: {generation: 2}\nstatus: {"+status+"}"), &obj)).To(Succeed())
	Expect(argoHealth("WebhookEndpoint", obj)).To(Equal(argo))
	Expect(fluxHealth(obj)).To(Equal(flux))
},
	Entry("new", "failureCount: 0", "Progressing", "inProgress"),
	Entry("just changed", `observedGeneration: 1, conditions: [{type: Ready, status: "True"}]`, "Progressing", "inProgress"),
	Entry("ready", `observedGeneration: 2, conditions: [{type: Ready, status: "True", reason: Ready}]`, "Healthy", "current"),
	Entry("paused", `observedGeneration: 2, conditions: [{type: Ready, status: "True", reason: Paused}]`, "Suspended", "current"),
	Entry("missing a Secret", `observedGeneration: 2, conditions: [{type: Ready, status: "False", reason: SecretNotFound}]`, "Degraded", "inProgress"),
	Entry("failing", `observedGeneration: 2, conditions: [{type: Ready, status: "True"}, {type: Degraded, status: "True"}]`, "Degraded", "current"),
	Entry("slowed", `observedGeneration: 2, conditions: [{type: Ready, status: "True", reason: Slowed}]`, "Degraded", "current"),
	Entry("failing in its filter", `observedGeneration: 2, conditions: [{type: Ready, status: "True", reason: ExpressionError}]`, "Degraded", "current"),
	Entry("switched off", `observedGeneration: 2, disabledReason: Manual, conditions: [{type: Ready, status: "False"}]`, "Suspended", "current"),
	Entry("disabled", `observedGeneration: 2, disabledReason: TooManyFailures, conditions: [{type: Ready, status: "False"}]`, "Degraded", "failed"),
)

var _ = DescribeTable("Argo CD's rule for an EventType", func(status, want string) {
	var obj map[string]any
	Expect(yaml.Unmarshal([]byte("metadata: {generation: 2}\n"+status), &obj)).To(Succeed())
	Expect(argoHealth("EventType", obj)).To(Equal(want))
},
	Entry("new", "", "Progressing"),
	Entry("just changed", `status: {observedGeneration: 1, conditions: [{type: Ready, status: "True"}]}`, "Progressing"),
	Entry("ready", `status: {observedGeneration: 2, conditions: [{type: Ready, status: "True"}]}`, "Healthy"),
	Entry("broken", `status: {observedGeneration: 2, conditions: [{type: Ready, status: "False"}]}`, "Degraded"),
)

var _ = DescribeTable("Argo CD's rule for an EventSource", func(status, want string) {
	var obj map[string]any
	Expect(yaml.Unmarshal([]byte("metadata: {generation: 2}\n"+status), &obj)).To(Succeed())
	Expect(argoHealth("EventSource", obj)).To(Equal(want))
},
	Entry("new", "", "Progressing"),
	Entry("just changed", `status: {observedGeneration: 1, conditions: [{type: Ready, status: "True"}]}`, "Progressing"),
	Entry("ready", `status: {observedGeneration: 2, conditions: [{type: Ready, status: "True"}]}`, "Healthy"),
	Entry("paused", `status: {observedGeneration: 2, conditions: [{type: Ready, status: "True", reason: Paused}]}`, "Suspended"),
	Entry("unreachable", `status: {observedGeneration: 2, conditions: [{type: Ready, status: "False"}]}`, "Degraded"),
)

var _ = DescribeTable("Argo CD's rule for WebhookSettings", func(ready, want string) {
	var obj map[string]any
	Expect(yaml.Unmarshal([]byte(`{metadata: {generation: 2}, status: {observedGeneration: 2, conditions: [{type: Ready, status: "`+ready+`"}]}}`), &obj)).To(Succeed())
	Expect(argoHealth("WebhookSettings", obj)).To(Equal(want))
}, Entry(nil, "True", "Healthy"), Entry(nil, "False", "Degraded"), Entry(nil, "Unknown", "Progressing"))
