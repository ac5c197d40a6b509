use shapewise::prelude::*;

type Picture = Shape3<6, 4, 4>;

network! {
    struct GroupChannels: Picture -> Picture {
        GroupNorm<2, 8>, // error
    }

    struct GroupsLast: Picture -> Picture {
        GroupNorm<6, 2>, // error
    }

    struct UnevenGroups: Picture -> Picture {
        GroupNorm<4, 6>, // error
    }

    struct NoGroups: Picture -> Picture {
        GroupNorm<0, 6>, // error
    }

    struct GroupsOfOne: Shape1<6> -> Shape1<6> {
        GroupNorm<6, 6>, // error
    }

    struct InstanceChannels: Picture -> Picture {
        InstanceNorm<4, Affine>, // error
    }

    struct InstanceOfVector: Shape1<6> -> Shape1<6> {
        InstanceNorm<6>, // error
    }

    struct RmsWidth: Shape2<10, 64> -> Shape2<10, 64> {
        RmsNorm<10>, // error
    }

    struct SlopeChannels: Picture -> Picture {
        PRelu<4>, // error
    }

    struct MiddleAxis: Picture -> Picture {
        Softmax<Axis<1>>, // error
    }

    struct AxisOfVector: Shape1<6> -> Shape1<6> {
        LogSoftmax<Axis<1>>, // error
    }

    struct SwappedBounds: Picture -> Picture {
        Clamp<1, -1>, // error
    }

    struct NoBounds: Picture -> Picture {
        Clamp, // error
    }

    struct FlatSoftplus: Picture -> Picture {
        Softplus<0>, // error
    }

    struct RepeatedAxis: Picture -> Picture {
        Permute<0, 1, 1>, // error
    }

    struct GatherPastTheAxes: Shape1<6> -> Shape1<2> {
        Gather<2, Axis<1>>, // error
    }

    struct NoThirds: Shape1<4> -> Shape1<1> {
        Where, // error
    }

    struct NoGates: Shape2<5, 3> -> Shape2<5, 8> {
        Scan<LstmCell<4>>, // error
    }
}

fn main() {}
