package controlplane

// EtcdURL returns where the cluster's etcd listens. Its log orders every write,
// and outlives a restart of the API server.
func (c *Cluster) EtcdURL() string { return c.env.ControlPlane.Etcd.URL.String() }
