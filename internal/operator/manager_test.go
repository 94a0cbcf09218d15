package operator

import (
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/gomega"
)

func TestServesTLS(t *testing.T) {
	g := NewWithT(t)
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	check, probe := servesTLS(server.Listener.Addr().String()), httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/readyz", http.NoBody)
	g.Expect(check(probe)).To(Succeed())
	server.Close()
	g.Expect(check(probe)).NotTo(Succeed())
}
