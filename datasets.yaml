# The datasets that deepvque knows by name. docs/datasets.md explains every field.

live_vqa:
  title: LIVE Video Quality Database
  url: http://live.ece.utexas.edu/research/quality/live_video.html
  credit: >-
    K. Seshadrinathan, R. Soundararajan, A. C. Bovik and L. K. Cormack, "Study of Subjective and Objective Quality
    Assessment of Video", IEEE Transactions on Image Processing 19(6), 2010
  terms: Any purpose, with its copyright notice and an acknowledgement of LIVE and CPS at UT Austin.
  notes: Ten contents, from pa2_25fps.yuv to pa16_25fps.yuv and so on. Number 1 is the reference.
  unverified: That numbers 2-5, 6-8, 9-12 and 13-16 are wireless, IP, H.264 and MPEG-2, in this order.
  scale: dmos
  videos: 150
  scores:
    - {file: live_video_quality_seqs.txt, columns: [name]}
    - {file: live_video_quality_data.txt, columns: [score, deviation]}
  names: '(?P<content>[a-z]+)\d+_(?P<rate>\d+fps)\.yuv'
  reference: '{content}1_{rate}.yuv'
  options: {size: 768x432, pix_fmt: yuv420p, fps: 25}
  rules:
    - {match: '_50fps', fps: 50}
    - {match: '[a-z][2-5]_', distortion: wireless}
    - {match: '[a-z][6-8]_', distortion: ip}
    - {match: '[a-z](9|1[0-2])_', distortion: h264}
    - {match: '[a-z]1[3-6]_', distortion: mpeg2}

live_mobile:
  title: LIVE Mobile Video Quality Database
  url: http://live.ece.utexas.edu/research/quality/live_mobile_video.html
  credit: >-
    A. K. Moorthy, L. K. Choi, A. C. Bovik and G. de Veciana, "Video Quality Assessment on Mobile Devices: Subjective,
    Behavioral and Objective Studies", IEEE Journal of Selected Topics in Signal Processing, October 2012
  terms: Any purpose, with its copyright notice and an acknowledgement of LIVE and CPS at UT Austin.
  notes: >-
    Ten contents, such as bf_r1.yuv against bf_org.yuv. The scores are those of the phone study. Its 40 videos with
    frame freezes are left out, as is usual.
  scale: dmos
  videos: 160
  scores:
    - {file: names.mat, columns: {name: dist_names}}
    - {file: dmos_final.mat, columns: {score: dmos_mobile}}
  names: '(?P<content>[a-z]+)_[a-z]+\d+'
  distorted: '{name}.yuv'
  reference: '{content}_org.yuv'
  options: {size: 1280x720, pix_fmt: yuv420p, fps: 30}
  rules:
    - {match: '_f', skip: true}
    - {match: '_r', distortion: compression}
    - {match: '_s', distortion: rate_adaptation}
    - {match: '_t', distortion: temporal_dynamics}
    - {match: '_w', distortion: wireless}

epfl_polimi:
  title: EPFL-PoliMI Video Quality Assessment Database
  url: http://vqa.como.polimi.it/
  credit: >-
    F. De Simone, M. Naccari, M. Tagliasacchi, F. Dufaux, S. Tubaro and T. Ebrahimi, "Subjective Assessment of H.264/AVC
    Video Sequences Transmitted over a Noisy Channel", QoMEX 2009; F. De Simone, M. Tagliasacchi, M. Naccari, S. Tubaro
    and T. Ebrahimi, "H.264/AVC Video Database for the Evaluation of Quality Metrics", ICASSP 2010
  terms: Research only; no commercial distribution.
  notes: >-
    Six CIF and six 4CIF contents, decoded, such as foreman_plr0.1_5462.yuv against foreman.yuv. The two score files are
    not part of the download: take them from the folder FeatureExtraction of https://github.com/lfovia/NRVQA-NSTSS.
    They hold difference scores for all 144 videos, where the database itself publishes MOS.
  unverified: >-
    The format of the official score files, which are therefore not read; the names of the CIF references; the frame
    rates; and whether a reference is as long as its decoded videos, so the common part is scored.
  scale: dmos
  videos: 144
  scores:
    - {file: video_file_names.txt, columns: [name, width, height, frames]}
    - {file: subjective_scores.txt, columns: [score]}
  names: '(?P<content>[A-Za-z]+)_plr.+\.yuv'
  reference: '{content}.yuv'
  options: {size: 352x288, pix_fmt: yuv420p, fps: 30, shortest: true}
  rules:
    - {match: '_plr', distortion: packet_loss}
    - {match: '^(HARBOUR|ICE|SOCCER)_', size: 704x576}
    - {match: '^(CROWDRUN|DUCKSTAKEOFF|PARKJOY)_', size: 704x576, fps: 25}

csiq_video:
  title: CSIQ Video Quality Database
  url: http://vision.eng.shizuoka.ac.jp/
  credit: >-
    P. V. Vu and D. M. Chandler, "ViS3: An Algorithm for Video Quality Assessment via Analysis of Spatial and
    Spatiotemporal Slices", Journal of Electronic Imaging 23(1), 2014
  terms: Citation asked; no licence seen.
  notes: Twelve contents, such as BQMall_832x480_dst_01.yuv against BQMall_832x480_ref.yuv.
  unverified: >-
    The download page: the address is that of the laboratory, which hosts the CSIQ pictures. The layout of
    video_subj_ratings.txt is known from other loaders and from a copy of its rows.
  scale: dmos
  videos: 216
  scores:
    - {file: [video_subj_ratings.txt, csiq_dmos.txt], columns: [name, score, deviation]}
  names: '(?P<content>[A-Za-z]+)_832x480_dst_\d+\.yuv'
  reference: '{content}_832x480_ref.yuv'
  options: {size: 832x480, pix_fmt: yuv420p}
  rules:
    - {match: '^(Chipmunks|Kimono|ParkScene)_', fps: 24}
    - {match: '^Carving_', fps: 25}
    - {match: '^(Flowervase|Keiba|Timelapse)_', fps: 30}
    - {match: '^(BasketballDrive|Cactus|PartyScene)_', fps: 50}
    - {match: '^(BQMall|BQTerrace)_', fps: 60}
    - {match: 'dst_0[1-3]', distortion: h264}
    - {match: 'dst_0[4-6]', distortion: packet_loss}
    - {match: 'dst_0[7-9]', distortion: mjpeg}
    - {match: 'dst_1[0-2]', distortion: wavelet}
    - {match: 'dst_1[3-5]', distortion: white_noise}
    - {match: 'dst_1[6-8]', distortion: hevc}

konvid_1k:
  title: Konstanz Natural Video Database (KoNViD-1k)
  url: https://database.mmsp-kn.de/konvid-1k-database.html
  credit: >-
    V. Hosu, F. Hahn, M. Jenadeleh, H. Lin, H. Men, T. Szirányi, S. Li and D. Saupe, "The Konstanz Natural Video
    Database (KoNViD-1k)", QoMEX 2017
  terms: Free for research. The clips come from YFCC100m; their own licences were not seen.
  notes: Eight-second 960x540 clips without references, so they serve for pretraining only.
  scale: mos
  videos: 1200
  scores:
    - {file: [KoNViD_1k_mos.csv, KoNViD_1k_attributes.csv], columns: {name: flickr_id, score: mos}}
  distorted:
    - '{name}.mp4'
    - '{name}_original_centercrop_960x540_8s.mp4'
    - '{name}_cut_centercrop_960x540_8s.mp4'

live_images:
  title: LIVE Image Quality Assessment Database, release 2
  url: https://live.ece.utexas.edu/research/quality/subjective.htm
  credit: >-
    H. R. Sheikh, Z. Wang, L. Cormack and A. C. Bovik, "LIVE Image Quality Assessment Database Release 2", Laboratory
    for Image and Video Engineering and Center for Perceptual Systems, The University of Texas at Austin
  terms: Any purpose, with its copyright notice and an acknowledgement of LIVE and CPS at UT Austin.
  notes: >-
    The manifest is not part of the download. This project uses 465 pictures of 29 contents with JPEG, blur and noise.
    Their scores are the published ones, but the distorted pictures were rebuilt from the references, the noise as a new
    draw, so its figures are not comparable with published ones on the full set.
  scale: dmos
  manifest: manifest.csv

tid2013:
  title: Tampere Image Database 2013
  url: https://www.ponomarenko.info/tid2013.htm
  credit: >-
    N. Ponomarenko, L. Jin, O. Ieremeiev, V. Lukin, K. Egiazarian, J. Astola, B. Vozel, K. Chehdi, M. Carli,
    F. Battisti and C.-C. J. Kuo, "Image Database TID2013: Peculiarities, Results and Perspectives", Signal Processing:
    Image Communication 30, 2015
  terms: Citation asked; no licence seen.
  notes: >-
    The manifest is not part of the download. This project uses 1,036 pictures of 25 contents with 9 of the 24
    distortion types, without raised contrast. Their scores are the published ones, but the distorted pictures were
    rebuilt, some only approximately, so its figures are not comparable with published ones on the full set. Nineteen
    scenes are also in live_images: give them the same content in both manifests.
  scale: mos
  manifest: manifest.csv

inrs:
  title: INRS Audiovisual Quality Dataset
  url: https://github.com/edipdemirbilek/TheINRSAudiovisualQualityDataset
  credit: E. Demirbilek and J.-C. Grégoire, "The INRS Audiovisual Quality Dataset", ACM Multimedia 2016
  terms: None stated.
  notes: >-
    The manifest is not part of the download. This project uses 40 videos of one 720p talking head that differ in
    quantiser, frame rate and packet loss. There is no pristine source, so the best encode is the reference, and the
    viewers rated sound and picture together. One content can test a model but not train one.
  scale: mos
  manifest: manifest.csv
  options: {shortest: true}
