//! Projected Gauss-Seidel over the contacts of one island.
//!
//! Each point has a normal row, two tangent rows and a spin row. The normal row is an implicit spring and
//! damper; the other three are bounded by multiples of its impulse.

use glam::{DMat3, DVec2, DVec3};

use super::body::Body;
use super::pair::{ContactPoint, Pair};
use crate::world::{FrictionModel, SolverSettings, Twist};

/// Iteration stops when speeds change by less than 1e-9 m/s or rad/s. The residual is the square of that change.
const RESIDUAL_TOLERANCE: f64 = 1e-18;

/// Stacked bodies jitter if their contacts are perfectly rigid, because the solve is inexact. In an island of
/// several bodies, `kp` is therefore limited to this multiple of mass / step², which allows a few micrometres
/// of penetration.
const STACK_STIFFNESS: f64 = 5.0;
/// The time constant of that softened contact, in steps.
const STACK_DAMPING: f64 = 10.0;

pub struct Solver {
    settings: SolverSettings,
    contacts: Vec<Contact>,
}

/// A constraint row: a direction in which a contact applies an impulse to the second body, and the opposite
/// impulse to the first.
struct Row {
    linear: DVec3,
    angular: [DVec3; 2],
    /// The change in each body's velocity per unit impulse.
    response: [Twist; 2],
    /// The change in the row's relative speed per unit impulse. `mass` is its inverse.
    inverse_mass: f64,
    mass: f64,
    /// The relative speed permitted per unit impulse: contact softness or slip.
    compliance: f64,
    soft_mass: f64,
    impulse: f64,
    /// The impulse added by the last iteration. `direction` is the accumulated search direction.
    change: f64,
    direction: f64,
}

struct Contact {
    bodies: [usize; 2],
    normal: Row,
    tangents: [Row; 2],
    spin: Row,
    mu: [f64; 2],
    torsion_arm_m: f64,
    /// The separating speed at which the spring exerts no force.
    spring_mps: f64,
    bounce_mps: f64,
    max_separating_mps: f64,
}

/// The mass properties of one body of a contact.
struct Side {
    inverse_mass: f64,
    inverse_inertia: DMat3,
    center_m: DVec3,
}

impl Solver {
    pub fn new(settings: SolverSettings) -> Self {
        Self { settings, contacts: Vec::new() }
    }

    pub fn solve(
        &mut self,
        gravity_mps2: DVec3,
        island: &[usize],
        active_pairs: &[usize],
        bodies: &mut [Body],
        pairs: &mut [Pair],
    ) {
        self.contacts.clear();
        for &index in active_pairs {
            self.add_contacts(&pairs[index], bodies, island.len() > 1);
        }
        for &index in island {
            let body = &mut bodies[index];
            let acceleration = gravity_mps2 * body.gravity_scale + body.force_n * body.inverse_mass;
            body.velocity.linear_mps += acceleration * self.settings.step_s;
            body.velocity.angular_radps += body.inverse_inertia() * body.torque_nm * self.settings.step_s;
        }
        for contact in &mut self.contacts {
            contact.with_velocities(bodies, |contact, velocities| {
                contact.rows().for_each(|row| row.apply_impulse(row.impulse, velocities))
            });
        }
        self.iterate(bodies);

        let mut solved = self.contacts.iter();
        for &index in active_pairs {
            for (point, contact) in pairs[index].points.iter_mut().zip(&mut solved) {
                let rows = [&contact.normal, &contact.tangents[0], &contact.tangents[1]];
                point.impulse = rows.iter().map(|row| row.linear * row.impulse).sum();
                point.spin_impulse = if contact.torsion_arm_m > 0.0 { contact.spin.impulse } else { 0.0 };
            }
        }
        island.iter().for_each(|&index| bodies[index].step_velocity = bodies[index].velocity);
        if self.contacts.iter().any(Contact::is_speed_limited) {
            self.resolve_penetration(island, bodies);
        }
    }

    /// `max_vel` limits the velocity that a body retains, not its rate of depenetration. As in Gazebo,
    /// positions therefore come from a second solve without that limit.
    fn resolve_penetration(&mut self, island: &[usize], bodies: &mut [Body]) {
        for contact in &mut self.contacts {
            contact.bounce_mps = contact.bounce_mps.min(contact.max_separating_mps);
            contact.max_separating_mps = self.settings.max_correcting_speed_mps;
        }
        self.iterate(bodies);
        for &index in island {
            let body = &mut bodies[index];
            std::mem::swap(&mut body.velocity, &mut body.step_velocity);
        }
    }

    /// Runs the nonsmooth conjugate gradient method: after each Gauss-Seidel iteration, the impulses are
    /// extrapolated along the accumulated search direction. Plain iteration would need thousands of passes to
    /// stabilise a tall stack.
    fn iterate(&mut self, bodies: &mut [Body]) {
        let mut previous_residual = 0.0;
        for remaining_iterations in (0..self.settings.iterations).rev() {
            let mut residual = 0.0;
            for contact in &mut self.contacts {
                residual += contact.with_velocities(bodies, |contact, velocities| {
                    contact.relax(velocities, self.settings.friction)
                });
            }
            if residual < RESIDUAL_TOLERANCE || remaining_iterations == 0 {
                break;
            }
            // Restarts the search direction if the residual increased.
            let momentum = if residual < previous_residual { residual / previous_residual } else { 0.0 };
            previous_residual = residual;
            for contact in &mut self.contacts {
                contact.with_velocities(bodies, |contact, velocities| {
                    contact.rows().for_each(|row| row.extrapolate(momentum, velocities));
                });
            }
        }
    }

    fn add_contacts(&mut self, pair: &Pair, bodies: &[Body], is_stack: bool) {
        let (surface, step_s) = (&pair.surface, self.settings.step_s);
        let sides = pair.bodies.map(|body| Side {
            inverse_mass: bodies[body].inverse_mass,
            inverse_inertia: bodies[body].inverse_inertia(),
            center_m: bodies[body].world_from_body.translation,
        });
        // Slip is specified for the pair's total force, which is divided among its points.
        let slip_scale = pair.points.len() as f64 / step_s;
        let stack_kp = STACK_STIFFNESS / (step_s * step_s * (sides[0].inverse_mass + sides[1].inverse_mass));
        let (kp, kd) = if is_stack && surface.kp > stack_kp && surface.restitution == 0.0 {
            (stack_kp, STACK_DAMPING * step_s * stack_kp)
        } else {
            (surface.kp, surface.kd)
        };
        let damping = (step_s * kp + kd).max(1e-12);
        for point in &pair.points {
            let compression_m = (point.depth_m - surface.min_depth_m).max(0.0);
            let normal = Row::along(point.normal, point, &sides, 1.0 / (step_s * damping));
            let approach_mps = -normal.relative_speed(&pair.bodies.map(|body| bodies[body].velocity));
            let bounces = surface.restitution > 0.0 && approach_mps > surface.bounce_threshold_mps;
            self.contacts.push(Contact {
                bodies: pair.bodies,
                normal,
                tangents: [
                    Row::along(point.tangent, point, &sides, surface.slip[0] * slip_scale),
                    Row::along(
                        point.normal.cross(point.tangent),
                        point,
                        &sides,
                        surface.slip[1] * slip_scale,
                    ),
                ],
                spin: Row::new(
                    DVec3::ZERO,
                    [point.normal; 2],
                    &sides,
                    surface.torsional_slip * slip_scale,
                    point.spin_impulse,
                ),
                mu: surface.mu,
                torsion_arm_m: surface.torsion_arm_m(compression_m),
                // Across a gap, a body may approach at the speed that closes it in one step.
                spring_mps: kp * compression_m / damping + point.depth_m.min(0.0) / step_s,
                bounce_mps: if bounces { surface.restitution * approach_mps } else { f64::NEG_INFINITY },
                max_separating_mps: surface.max_vel_mps.min(self.settings.max_correcting_speed_mps),
            });
        }
    }
}

impl Contact {
    #[inline(always)]
    fn with_velocities<T>(
        &mut self,
        bodies: &mut [Body],
        operation: impl FnOnce(&mut Self, &mut [Twist; 2]) -> T,
    ) -> T {
        let mut velocities = self.bodies.map(|body| bodies[body].velocity);
        let result = operation(self, &mut velocities);
        [bodies[self.bodies[0]].velocity, bodies[self.bodies[1]].velocity] = velocities;
        result
    }

    #[inline(always)]
    fn rows(&mut self) -> impl Iterator<Item = &mut Row> {
        let [first, second] = &mut self.tangents;
        [&mut self.normal, first, second, &mut self.spin]
            .into_iter()
            .take(3 + usize::from(self.torsion_arm_m > 0.0))
    }

    fn is_speed_limited(&self) -> bool {
        self.spring_mps - self.normal.compliance * self.normal.impulse > self.max_separating_mps
    }

    /// Solves each row independently, and returns the sum of the squared changes in speed.
    #[inline]
    fn relax(&mut self, velocities: &mut [Twist; 2], friction: FrictionModel) -> f64 {
        let speed = self.normal.relative_speed(velocities);
        // The limit applies to the resulting speed. Applied to the spring's target, it would let a soft body sink.
        let clamped = self.normal.impulse + (self.max_separating_mps - speed) * self.normal.mass;
        let normal_impulse =
            self.normal.compute_impulse(self.spring_mps.max(self.bounce_mps) - speed).min(clamped).max(0.0);
        let mut change = self.normal.set_impulse(normal_impulse, velocities);

        match friction {
            FrictionModel::Pyramid => {
                for (row, mu) in self.tangents.iter_mut().zip(self.mu) {
                    change += row.solve_friction(mu * normal_impulse, velocities);
                }
            }
            FrictionModel::Cone => change += self.solve_cone_friction(normal_impulse, velocities),
        }
        if self.torsion_arm_m > 0.0 {
            change += self.spin.solve_friction(self.torsion_arm_m * normal_impulse, velocities);
        }
        change
    }

    /// Divided by their coefficients, the two impulses lie in a disc and oppose the sliding velocity.
    fn solve_cone_friction(&mut self, normal_impulse: f64, velocities: &mut [Twist; 2]) -> f64 {
        let map_tangents = |value: &dyn Fn(&Row) -> f64| DVec2::from(self.tangents.each_ref().map(value));
        let mu = DVec2::from(self.mu).max(DVec2::splat(1e-12));
        let sliding = map_tangents(&|row| row.relative_speed(velocities) + row.compliance * row.impulse);
        let rate = 1.0 / (mu / map_tangents(&|row| row.soft_mass)).max_element();
        let impulses =
            (map_tangents(&|row| row.impulse) / mu - sliding * rate).clamp_length_max(normal_impulse) * mu;
        self.tangents[0].set_impulse(impulses.x, velocities)
            + self.tangents[1].set_impulse(impulses.y, velocities)
    }
}

impl Row {
    fn along(direction: DVec3, point: &ContactPoint, sides: &[Side; 2], compliance: f64) -> Self {
        let angular = sides.each_ref().map(|side| (point.position_m - side.center_m).cross(direction));
        Self::new(direction, angular, sides, compliance, point.impulse.dot(direction))
    }

    fn new(linear: DVec3, angular: [DVec3; 2], sides: &[Side; 2], compliance: f64, impulse: f64) -> Self {
        let response = [0, 1].map(|side| Twist {
            linear_mps: linear * sides[side].inverse_mass,
            angular_radps: sides[side].inverse_inertia * angular[side],
        });
        let inverse_mass: f64 = (0..2)
            .map(|side| {
                linear.dot(response[side].linear_mps) + angular[side].dot(response[side].angular_radps)
            })
            .sum();
        Self {
            linear,
            angular,
            response,
            inverse_mass,
            mass: 1.0 / inverse_mass,
            compliance,
            soft_mass: 1.0 / (inverse_mass + compliance),
            impulse,
            change: 0.0,
            direction: 0.0,
        }
    }

    #[inline(always)]
    fn relative_speed(&self, [first, second]: &[Twist; 2]) -> f64 {
        self.linear.dot(second.linear_mps - first.linear_mps)
            + (self.angular[1].dot(second.angular_radps) - self.angular[0].dot(first.angular_radps))
    }

    /// Returns the total impulse that corrects `speed_error`, given the row's compliance.
    #[inline(always)]
    fn compute_impulse(&self, speed_error: f64) -> f64 {
        self.impulse + (speed_error - self.compliance * self.impulse) * self.soft_mass
    }

    #[inline(always)]
    fn solve_friction(&mut self, limit: f64, velocities: &mut [Twist; 2]) -> f64 {
        self.set_impulse(
            self.compute_impulse(-self.relative_speed(velocities)).max(-limit).min(limit),
            velocities,
        )
    }

    #[inline(always)]
    fn set_impulse(&mut self, impulse: f64, velocities: &mut [Twist; 2]) -> f64 {
        self.change = impulse - self.impulse;
        self.impulse = impulse;
        self.apply_impulse(self.change, velocities);
        (self.change * self.inverse_mass).powi(2)
    }

    #[inline(always)]
    fn extrapolate(&mut self, momentum: f64, velocities: &mut [Twist; 2]) {
        let increment = momentum * self.direction;
        self.impulse += increment;
        self.apply_impulse(increment, velocities);
        self.direction = increment + self.change;
    }

    #[inline(always)]
    fn apply_impulse(&self, impulse: f64, [first, second]: &mut [Twist; 2]) {
        first.linear_mps -= self.response[0].linear_mps * impulse;
        first.angular_radps -= self.response[0].angular_radps * impulse;
        second.linear_mps += self.response[1].linear_mps * impulse;
        second.angular_radps += self.response[1].angular_radps * impulse;
    }
}
