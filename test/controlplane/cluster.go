package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolwarden/poolwarden/internal/kube"
)

// Options says how a Cluster differs from the usual one.
type Options struct {
	// CRDs are the plural names of the upstream CRDs to install. Nil means all that poolwarden reads.
	CRDs []string
	// Controllers run in kube-controller-manager beside the garbage collector
	// and the namespace and EndpointSlice controllers.
	Controllers []string
}

// Cluster is etcd, kube-apiserver and kube-controller-manager. There is no kubelet.
type Cluster struct {
	// Config, Client and Kubeconfig act as an administrator, without rate limits.
	Config     *rest.Config
	Client     client.WithWatch
	Kubeconfig string
	// Dir holds logs and kubeconfigs until the cluster stops.
	Dir string

	env               *envtest.Environment
	controllerManager *Process
	controllers       []string
}

// Start starts a cluster with the upstream CRDs and nothing of poolwarden's.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	log.SetLogger(logr.Discard())
	dir, err := os.MkdirTemp("", "poolwarden-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{Dir: dir, controllers: append([]string{"garbagecollector", "namespace", "endpointslice"}, options.Controllers...)}
	if err := c.start(ctx, options); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, options Options) (err error) {
	if c.env, err = newEnvironment(ctx, c.Dir, options); err != nil {
		return err
	}
	if c.Config, err = c.env.Start(); err != nil {
		return fmt.Errorf("starting the control plane: %w", err)
	}
	c.Config.QPS = -1
	if c.Client, err = client.NewWithWatch(c.Config, client.Options{Scheme: c.env.Scheme}); err != nil {
		return err
	}
	if c.Kubeconfig, err = c.WriteKubeconfig(c.Config); err != nil {
		return err
	}
	return c.RestartControllerManager(ctx)
}

func newEnvironment(ctx context.Context, dir string, options Options) (*envtest.Environment, error) {
	etcd, etcdErr := tetheredTool(ctx, dir, "etcd")
	apiServer, apiServerErr := tetheredTool(ctx, dir, "kube-apiserver")
	kubectl, kubectlErr := Tool(ctx, "kubectl")
	if err := errors.Join(etcdErr, apiServerErr, kubectlErr); err != nil {
		return nil, err
	}
	env := &envtest.Environment{
		Scheme:                   kube.NewScheme(),
		UseExistingCluster:       new(false),
		ErrorIfCRDPathMissing:    true,
		CRDInstallOptions:        envtest.CRDInstallOptions{MaxTime: time.Minute},
		ControlPlaneStartTimeout: 3 * time.Minute,
		ControlPlaneStopTimeout:  time.Minute,
		ControlPlane: envtest.ControlPlane{
			Etcd:        &envtest.Etcd{Path: etcd},
			APIServer:   newAPIServer(apiServer, dir),
			KubectlPath: kubectl,
		},
	}
	if options.CRDs == nil {
		options.CRDs = []string{"inferencepools", "httproutes", "grpcroutes", "referencegrants", "gateways"}
	}
	for _, plural := range options.CRDs {
		path, err := CRD(ctx, plural)
		if err != nil {
			return nil, err
		}
		env.CRDDirectoryPaths = append(env.CRDDirectoryPaths, path)
	}
	return env, nil
}

// RestartControllerManager makes the garbage collector notice new CRDs now,
// not at its next discovery in up to 30 seconds.
func (c *Cluster) RestartControllerManager(ctx context.Context) error {
	program, err := Tool(ctx, "kube-controller-manager")
	if err != nil {
		return err
	}
	if c.controllerManager != nil {
		c.controllerManager.Kill()
	}
	c.controllerManager, err = StartProcess(filepath.Join(c.Dir, "kube-controller-manager.log"), program,
		"--kubeconfig="+c.Kubeconfig, "--controllers="+strings.Join(c.controllers, ","),
		"--leader-elect=false", "--secure-port=0", "--kube-api-qps=10000", "--kube-api-burst=10000")
	return err
}

// RestartAPIServer stops the API server and starts it again on the same address.
//
// The controller manager is off meanwhile. To the namespace controller, an API
// server that is still starting has no custom resources, so it would finish a
// namespace and leave them behind.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	c.controllerManager.Kill()
	if err := c.env.ControlPlane.APIServer.Stop(); err != nil {
		return err
	}
	if err := c.env.ControlPlane.APIServer.Start(); err != nil {
		return err
	}
	return c.RestartControllerManager(ctx)
}

// Stop ends the cluster's processes and removes its files.
func (c *Cluster) Stop() error {
	var err error
	if c.controllerManager != nil {
		c.controllerManager.Kill()
	}
	if c.env != nil {
		err = c.env.Stop()
	}
	return errors.Join(err, os.RemoveAll(c.Dir))
}

// As returns a configuration that acts as the given user.
func (c *Cluster) As(user string, groups ...string) *rest.Config {
	config := rest.CopyConfig(c.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: groups}
	return config
}

// WriteKubeconfig saves a configuration in the cluster's directory and returns its path.
func (c *Cluster) WriteKubeconfig(config *rest.Config) (string, error) {
	file, err := os.CreateTemp(c.Dir, "kubeconfig-")
	if err != nil {
		return "", err
	}
	const name = "poolwarden"
	return file.Name(), errors.Join(file.Close(), clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{name: {
			ClientCertificateData: config.CertData, ClientKeyData: config.KeyData, Token: config.BearerToken,
			Impersonate: config.Impersonate.UserName, ImpersonateGroups: config.Impersonate.Groups,
		}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, file.Name()))
}

// Run runs a Tool such as kubectl or helm as the administrator, and returns all that it printed.
func (c *Cluster) Run(ctx context.Context, stdin, tool string, args ...string) (string, error) {
	program, err := Tool(ctx, tool)
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdin = strings.NewReader(stdin)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+filepath.Join(c.Dir, "cache"))
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", tool, strings.Join(args, " "), err, out)
	}
	return string(out), err
}

// Kubectl runs kubectl as the administrator.
func (c *Cluster) Kubectl(ctx context.Context, args ...string) (string, error) {
	return c.Run(ctx, "", "kubectl", args...)
}
