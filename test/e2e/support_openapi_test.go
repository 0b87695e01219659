package e2e_test

import (
	"encoding/json"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// documentedRoute is an operation of docs/openapi.json.
type documentedRoute struct {
	method, path string
	matcher      *regexp.Regexp
	Responses    map[string]json.RawMessage
	Parameters   []parameter
}

type parameter struct{ Name, In string }

// documentedRoutes has a literal segment before a variable one, as the router prefers it.
var documentedRoutes = sync.OnceValue(func() (routes []documentedRoute) {
	var document struct {
		Paths map[string]map[string]documentedRoute
	}
	Expect(json.Unmarshal(must(os.ReadFile("../../docs/openapi.json")), &document)).To(Succeed())
	for path, methods := range document.Paths {
		for method, route := range methods {
			route.method, route.path = strings.ToUpper(method), path
			route.matcher = regexp.MustCompile("^" + regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, "[^/]+") + "$")
			routes = append(routes, route)
		}
	}
	// A brace sorts after every letter.
	slices.SortFunc(routes, func(a, b documentedRoute) int { return strings.Compare(a.path, b.path) })
	return routes
})

// expectDocumented holds every REST reply of the suite to the statuses that OpenAPI gives for its route.
func expectDocumented(req *http.Request, status int) {
	GinkgoHelper()
	for _, route := range documentedRoutes() {
		if route.method == req.Method && route.matcher.MatchString(req.URL.EscapedPath()) {
			Expect(route.Responses).To(HaveKey(strconv.Itoa(status)), "OpenAPI does not give %d for %s %s", status, route.method, route.path)
			return
		}
	}
}
