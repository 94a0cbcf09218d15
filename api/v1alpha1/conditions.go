package v1alpha1

// Condition types. A picker Service, and poolwarden's entry in a pool's
// status.parents, carry the first two; a PoolUsage carries all.
const (
	ConditionInUse              = "InUse"
	ConditionDeletionBlocked    = "DeletionBlocked"
	ConditionResolvedRefs       = "ResolvedRefs"
	ConditionPickerReady        = "PickerReady"
	ConditionEndpointsReady     = "EndpointsReady"
	ConditionShadowServiceReady = "ShadowServiceReady"
	ConditionReady              = "Ready"
	ConditionServing            = "Serving"
	ConditionProtected          = "Protected"
)

// Reasons for InUse.
const (
	ReasonReferencedByRoutes = "ReferencedByRoutes"
	ReasonPinned             = "Pinned"
	ReasonExported           = "Exported"
	ReasonNotInUse           = "NotInUse"
	// ReasonUnreadable goes with Unknown: no user is known, but a kind that could hold one cannot be read.
	ReasonUnreadable = "Unreadable"
)

// Reasons for DeletionBlocked.
const (
	ReasonHeld       = "Held"
	ReasonRefused    = "Refused"
	ReasonNotBlocked = "NotBlocked"
	// ReasonReleaseFailed goes with True: nothing uses the deleted object, but its finalizer could not be removed.
	ReasonReleaseFailed = "ReleaseFailed"
)

// Reasons for Protected. All but the first go with False.
const (
	ReasonProtected = "Protected"
	// ReasonModeNone is the only one that somebody chose: the pool or its picker is in the mode none.
	ReasonModeNone           = "ModeNone"
	ReasonFinalizerRejected  = "FinalizerRejected"
	ReasonWebhookMissing     = "WebhookMissing"
	ReasonWebhookUnreachable = "WebhookUnreachable"
	ReasonReferrerUnreadable = "ReferrerUnreadable"
)

// Reasons for ResolvedRefs, PickerReady, EndpointsReady and Ready.
const (
	ReasonReady              = "Ready"
	ReasonResolvedRefs       = "ResolvedRefs"
	ReasonNoPicker           = "NoPicker"
	ReasonPickerNotFound     = "PickerNotFound"
	ReasonPickerTerminating  = "PickerTerminating"
	ReasonPickerExternalName = "PickerExternalName"
	ReasonPickerPortNotFound = "PickerPortNotFound"
	ReasonUnsupportedPicker  = "UnsupportedPicker"
	ReasonPickerNotReady     = "PickerNotReady"
	ReasonNoReadyEndpoints   = "NoReadyEndpoints"
	// ReasonNoShadowService goes with Unknown: endpoints are counted through the shadow Service, and there is none.
	ReasonNoShadowService = "NoShadowService"
)

// Reasons for a problem with a route's reference to a pool.
const (
	ReasonPoolNotFound    = "PoolNotFound"
	ReasonPoolTerminating = "PoolTerminating"
	ReasonNotGranted      = "NotGranted"
	ReasonNearMiss        = "NearMiss"
)

// Reasons for Serving and for a Problem, besides those about references above.
const (
	ReasonNoProblemFound          = "NoProblemFound"
	ReasonGatewayNotFound         = "GatewayNotFound"
	ReasonRouteRejected           = "RouteRejected"
	ReasonPickerServesOtherPool   = "PickerServesOtherPool"
	ReasonPickerLacksAccess       = "PickerLacksAccess"
	ReasonPickerDependencyMissing = "PickerDependencyMissing"
	ReasonSelectorMatchesNothing  = "SelectorMatchesNothing"
	ReasonScaledToZero            = "ScaledToZero"
	ReasonNoReadyReplicas         = "NoReadyReplicas"
	ReasonNoActivePort            = "NoActivePort"
	ReasonPortNotDeclared         = "PortNotDeclared"
	ReasonAttachmentDangling      = "AttachmentDangling"
)

// Reasons for ShadowServiceReady, besides ReasonReady.
const (
	ReasonNotWanted    = "NotWanted"
	ReasonNameConflict = "NameConflict"
	ReasonWriteFailed  = "WriteFailed"
	ReasonTerminating  = "Terminating"
	// ReasonPending goes with Unknown, on this or any other condition that has not been observed yet.
	ReasonPending = "Pending"
)
