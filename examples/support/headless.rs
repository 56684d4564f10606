// An OpenGL context without a window, for the example, the manual and the tests. A program with a
// window gets its context from its windowing library.

use khronos_egl as egl;

const PLATFORM_SURFACELESS_MESA: egl::Enum = 0x31DD;

pub struct Headless {
    pub egl: &'static egl::DynamicInstance<egl::EGL1_5>,
    pub display: egl::Display,
    pub context: egl::Context,
}

impl Headless {
    /// A desktop OpenGL context, current on this thread.
    pub fn new() -> anyhow::Result<Self> {
        let core_profile =
            [egl::CONTEXT_MAJOR_VERSION, 3, egl::CONTEXT_MINOR_VERSION, 3, egl::NONE];
        Self::with(egl::OPENGL_API, &core_profile)
    }

    pub fn with(api: egl::Enum, attributes: &[egl::Int]) -> anyhow::Result<Self> {
        // SAFETY: this is the system's EGL. It stays loaded, since the driver's threads run on.
        let egl =
            &*Box::leak(Box::new(unsafe { egl::DynamicInstance::<egl::EGL1_5>::load_required() }?));
        let (platform, none) = (PLATFORM_SURFACELESS_MESA, [egl::ATTRIB_NONE]);
        // SAFETY: this platform takes no native display.
        let display = unsafe { egl.get_platform_display(platform, egl::DEFAULT_DISPLAY, &none) }?;
        egl.initialize(display)?;
        egl.bind_api(api)?;
        let wanted =
            [egl::SURFACE_TYPE, egl::PBUFFER_BIT, egl::RENDERABLE_TYPE, egl::OPENGL_BIT, egl::NONE];
        let config = egl.choose_first_config(display, &wanted)?;
        let config = config.ok_or_else(|| anyhow::anyhow!("EGL offers no desktop OpenGL"))?;
        let context = egl.create_context(display, config, None, attributes)?;
        let headless = Self { egl, display, context };
        headless.make_current()?;
        Ok(headless)
    }

    pub fn make_current(&self) -> anyhow::Result<()> {
        Ok(self.egl.make_current(self.display, None, None, Some(self.context))?)
    }
}
