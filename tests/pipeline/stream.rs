use cvcl::ops;
use fastrand::Rng;
use opencv::core::*;

use crate::running::{by_opencv, several_passes};
use crate::support::fixtures::{REGION, SIZE, crop, gray, inverted, pasted, sample};
use crate::support::{assert_error, assert_same, context, download, noise};

#[test]
fn frames_of_any_size_come_back_in_order() {
    let random = &mut Rng::with_seed(40);
    for depth in [1, 3] {
        let size = |n: i32| Size::new(1024, if n % 7 == 6 { 31 } else { 1200 });
        let frames: Vec<_> = (0..20).map(|n| noise(random, size(n), CV_8UC1)).collect();
        let (mut stream, mut result) = (several_passes().stream(depth).unwrap(), Mat::default());
        let mut popped = 0;
        for frame in &frames {
            if stream.is_full() {
                stream.pop_into(&mut result).unwrap().unwrap();
                assert_same(&result, &by_opencv(&frames[popped]), &format!("frame {popped}"));
                popped += 1;
            }
            stream.push(frame).unwrap();
        }
        for frame in &frames[popped..] {
            assert_same(stream.pop().unwrap().unwrap(), &by_opencv(frame), "one of the last");
        }
        assert!(stream.pop().is_none());
    }
}

#[test]
fn an_error_belongs_to_its_frame() {
    let mut stream = several_passes().stream(5).unwrap();
    stream.push(&gray(1).roi(REGION).unwrap()).unwrap();
    stream.push(&sample(2, CV_8UC3)).unwrap();
    stream.push(&Mat::default()).unwrap();
    stream.push_with(SIZE, |frame| Ok(crop(&gray(3), REGION).copy_to(frame)?)).unwrap();
    stream.push_with(SIZE, |frame| Ok(gray(4).copy_to(frame)?)).unwrap();
    assert_error(stream.push(&gray(5)), &["full"]);

    assert_same(stream.pop().unwrap().unwrap(), &by_opencv(&crop(&gray(1), REGION)), "before");
    for reason in ["built for 8UC1", "empty", "replaced"] {
        assert_error(stream.pop().unwrap(), &[reason]);
    }
    assert_same(stream.pop().unwrap().unwrap(), &by_opencv(&gray(4)), "after");
    assert_error(several_passes().stream(0), &["1 to 64"]);
    let batch = crate::pipeline(CV_8UC1, |input| input.resize_crops(SIZE, 0));
    assert_error(batch.stream(3), &["no crops"]);
}

#[test]
fn a_stream_can_be_dropped_with_frames_in_flight() {
    let (pipeline, frame) =
        (several_passes(), noise(&mut Rng::with_seed(41), Size::new(512, 512), CV_8UC1));
    for _ in 0..20 {
        let mut stream = pipeline.stream(3).unwrap();
        (0..3).for_each(|_| stream.push(&frame).unwrap());
    }
    assert_same(&crate::made!(|dst| pipeline.run(&frame, dst)), &by_opencv(&frame), "afterwards");
}

#[test]
fn large_host_regions_make_the_round_trip() {
    let (ctx, size, rect) = (&context(), Size::new(3001, 2999), Rect::new(3, 5, 2990, 2981));
    let (sent, random) = (noise(&mut Rng::with_seed(42), size, CV_8UC3), &mut Rng::with_seed(43));
    let (mut device, mut back) = (ctx.zeros(size, CV_8UC3).unwrap(), noise(random, size, CV_8UC3));
    let expected = pasted(&back, &crop(&sent, rect), rect);
    ops::copy(&sent.roi(rect).unwrap(), &mut device.roi_mut(rect).unwrap(), ctx).unwrap();
    assert_same(&crop(&download(&device), rect), &crop(&sent, rect), "uploaded");
    ops::copy(&device.roi(rect).unwrap(), &mut back.roi_mut(rect).unwrap(), ctx).unwrap();
    assert_same(&back, &expected, "downloaded");
}

#[test]
fn pinned_memory_is_a_source_a_destination_and_a_mat() {
    let ctx = &context();
    let [mut src, mut dst] = [(); 2].map(|()| ctx.pinned(SIZE, CV_8UC1).unwrap());
    assert_eq!(count_non_zero(&src.mat().unwrap()).unwrap(), 0);
    gray(1).copy_to(&mut src.mat_mut().unwrap()).unwrap();
    ops::convert_to(&src, &mut dst, -1, -1.0, 255.0, ctx).unwrap();
    assert_same(&dst.mat().unwrap(), &inverted(&gray(1)), "inverted");
    assert_error(ops::copy(&sample(1, CV_8UC3), &mut dst, ctx), &["13x7 8UC1", "13x7 8UC3"]);
    assert_eq!(ctx.pinned(SIZE, CV_8UC(7)).unwrap().mat().unwrap().channels(), 7);
}
