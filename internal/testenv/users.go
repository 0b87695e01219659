package testenv

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// tokenLifetime outlasts a long soak, because nothing renews a token.
const tokenLifetime = 30 * 24 * time.Hour

// Identity is one set of credentials, in the three forms that tests use.
type Identity struct {
	Config     *rest.Config
	Client     client.Client
	Kubeconfig string
}

// User makes credentials for a user, who may do only what RBAC grants to that name or those groups.
func (c *ControlPlane) User(name string, groups ...string) (Identity, error) {
	user, err := c.env.AddUser(envtest.User{Name: name, Groups: groups}, rest.AnonymousClientConfig(c.Config))
	if err != nil {
		return Identity{}, fmt.Errorf("add user %s: %w", name, err)
	}
	return c.identity(user.Config(), metav1.NamespaceDefault)
}

// ServiceAccount requests a token for a ServiceAccount that exists. The kubeconfig defaults to its namespace.
func (c *ControlPlane) ServiceAccount(ctx context.Context, namespace, name string) (Identity, error) {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	request := &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenLifetime.Seconds()))},
	}
	if err := c.Client.SubResource("token").Create(ctx, account, request); err != nil {
		return Identity{}, fmt.Errorf("request a token for %s/%s: %w", namespace, name, err)
	}
	config := rest.AnonymousClientConfig(c.Config)
	config.BearerToken = request.Status.Token
	return c.identity(config, namespace)
}

func (c *ControlPlane) identity(config *rest.Config, namespace string) (Identity, error) {
	cl, err := client.New(config, client.Options{Scheme: c.Client.Scheme()})
	if err != nil {
		return Identity{}, err
	}
	kubeconfig, err := c.WriteKubeconfig(config, namespace)
	return Identity{Config: config, Client: cl, Kubeconfig: kubeconfig}, err
}

// WriteKubeconfig saves credentials as a new file in Dir, with a default namespace, and returns its path.
func (c *ControlPlane) WriteKubeconfig(config *rest.Config, namespace string) (string, error) {
	const name = "entrega"
	dir, err := os.MkdirTemp(c.Dir, "user-")
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "kubeconfig")
	return path, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{name: {
			ClientCertificateData: config.CertData, ClientKeyData: config.KeyData, Token: config.BearerToken,
		}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		CurrentContext: name,
	}, path)
}

// NewNamespace creates a namespace whose name begins with prefix, and returns the name.
func (c *ControlPlane) NewNamespace(ctx context.Context, prefix string) (string, error) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: prefix + "-"}}
	err := c.Client.Create(ctx, namespace)
	return namespace.Name, err
}
