// Package names holds the names of the objects that make up an installation.
// The manifests under config use the same ones.
package names

const (
	// DefaultNamespace is where the operator runs unless told otherwise.
	DefaultNamespace = "poolwarden-system"
	// Deployment runs the operator. It is also the value of PodLabel on its Pods.
	Deployment = "poolwarden"
	// PodLabel is the label that selects the operator's Pods.
	PodLabel = "app.kubernetes.io/name"
	// ServiceAccount is the operator's identity.
	ServiceAccount = "poolwarden"
	// Lease is held by the replica that runs the controllers.
	Lease = "poolwarden"
	// WebhookConfiguration names both the validating and the mutating configuration.
	WebhookConfiguration = "poolwarden"
	// PathWebhookConfiguration is the second validating configuration, which the operator fills in.
	PathWebhookConfiguration = "poolwarden-paths"
	// DeleteWebhook judges the deletes of objects that have the finalizer.
	DeleteWebhook = "delete.poolwarden.dev"
	// ProbeWebhook is called only for the dry run of a PoolUsage named ProbeObject, which shows that the API server reaches the operator.
	ProbeWebhook = "probe.poolwarden.dev"
	// ProbeObject is never stored.
	ProbeObject = "poolwarden-probe"
	// WebhookService is the Service in front of the webhook servers.
	WebhookService = "poolwarden-webhook"
	// WebhookSecret holds the self-issued certificates.
	WebhookSecret = "poolwarden-webhook-cert" //nolint:gosec // a name, not a credential
)
