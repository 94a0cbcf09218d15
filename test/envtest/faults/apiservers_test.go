package faults

import (
	"errors"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/test/controlplane"
)

// apiServers are the one or two API servers of a history, and the test's clients of them.
type apiServers struct {
	hosts []string
	// person and system take turns between the servers. One acts as an administrator, and the other as a service account.
	person, system client.Client
	// each has a person's client of every single server.
	each       []client.Client
	stopSecond func() error
}

func openAPIServers(cluster *controlplane.Cluster, two bool) (_ *apiServers, err error) {
	s := &apiServers{hosts: []string{cluster.APIServer()}, stopSecond: func() error { return nil }}
	if two {
		host, stop, err := cluster.AddAPIServer()
		if err != nil {
			return nil, err
		}
		s.hosts, s.stopSecond = append(s.hosts, host), stop
	}
	connect := func(config *rest.Config, hosts ...string) client.Client {
		config = controlplane.Balanced(config, hosts...)
		config.WarningHandlerWithContext = warningReader{}
		c, connectErr := client.New(config, client.Options{Scheme: cluster.Client.Scheme(), Mapper: cluster.Client.RESTMapper()})
		err = errors.Join(err, connectErr)
		return c
	}
	s.person = connect(cluster.Config, s.hosts...)
	s.system = connect(cluster.As("system:serviceaccount:default:owner", "system:masters"), s.hosts...)
	for _, host := range s.hosts {
		s.each = append(s.each, connect(cluster.Config, host))
	}
	return s, err
}

func (s *apiServers) as(system bool) client.Client {
	if system {
		return s.system
	}
	return s.person
}
